import { CITATION_MARK, numbersInMark } from '@gearbox/contracts/citation-marks';
import type { Citation } from '@gearbox/sdk';
import type { PhrasingContent, Root } from 'mdast';
import { findAndReplace } from 'mdast-util-find-and-replace';
import { createContext, memo, type ReactNode, use } from 'react';
import ReactMarkdown, { type Components, type Options } from 'react-markdown';
import remarkCjkFriendly from 'remark-cjk-friendly/parseOnly';
import remarkGfm from 'remark-gfm';
import { t } from '../i18n/t';
import { ExternalLink } from '../ui/external-link';
import { remarkAsWritten } from './as-written';

const WIKI_LINK = /\[\[(?!\d+\])([^[\]|#\n]{1,300})[^[\]\n]{0,300}\]\]/g;
/** Takes "Circuit Breaker" for "circuit-breaker". */
const loosely = new Intl.Collator('en', { sensitivity: 'accent', ignorePunctuation: true });

export const CitationContext = createContext<{ citations: Citation[]; open?: (citation: Citation) => void }>({
  citations: [],
});

/** Makes a `cite` element of each mark such as `[1, 2]`, and of each `[[article]]`, outside code and links. */
function remarkCitations(): (tree: Root) => void {
  const cite = (value: string): PhrasingContent => ({
    type: 'emphasis',
    data: { hName: 'cite' },
    children: [{ type: 'text', value }],
  });
  return (tree) =>
    findAndReplace(
      tree,
      [
        [WIKI_LINK, (link: string) => cite(link)],
        [CITATION_MARK, (mark: string) => cite(mark)],
      ],
      {
        ignore: (node) =>
          ['link', 'linkReference'].includes(node.type) ||
          (node.data as { hName?: string } | undefined)?.hName === 'cite',
      },
    );
}

function ArticleLink({ link }: { link: string }): ReactNode {
  const { citations, open } = use(CitationContext);
  const name = link.replace(WIKI_LINK, '$1');
  const citation = citations.find(({ server, document_id }) => server && loosely.compare(document_id, name) === 0);
  if (!citation) return link;
  return (
    <button className="link" onClick={() => open?.(citation)}>
      {name}
    </button>
  );
}

function Marker({ n }: { n: number }): ReactNode {
  const { citations, open } = use(CitationContext);
  const citation = citations.find((cited) => cited.n === n);
  if (!citation) return <>[{n}]</>;
  return (
    <button
      className="marker"
      title={citation.title}
      aria-label={t('Source {n}', { n: citation.n })}
      onClick={() => open?.(citation)}
    >
      {citation.n}
    </button>
  );
}

/** Numbers in brackets that cite nothing stay as they were written. */
function Markers({ mark }: { mark: string }): ReactNode {
  const cited = use(CitationContext).citations.map(({ n }) => n);
  const numbers = [...new Set(numbersInMark(mark, Math.max(0, ...cited)))];
  return numbers.some((n) => cited.includes(n)) ? numbers.map((n) => <Marker key={n} n={n} />) : mark;
}

const PLUGINS: Options['remarkPlugins'] = [
  // One tilde is a range, as in "3~5 days".
  [remarkGfm, { singleTilde: false }],
  remarkCjkFriendly,
  remarkAsWritten,
  remarkCitations,
];
const COMPONENTS: Components = {
  cite: ({ children }) => {
    const text = children as string;
    return text.startsWith('[[') ? <ArticleLink link={text} /> : <Markers mark={text} />;
  },
  a: ({ href, children }) => <ExternalLink href={href}>{children}</ExternalLink>,
  // Loading a picture would tell its host whatever the model put in the address.
  img: ({ src, alt }) => <ExternalLink href={src}>{alt || t('Picture')}</ExternalLink>,
  table: ({ children }) => (
    <div className="scrolls">
      <table>{children}</table>
    </div>
  ),
};

/** A model that repeats itself may nest quotes or lists deeper than the stack allows. */
function render(text: string): ReactNode {
  try {
    return ReactMarkdown({ remarkPlugins: PLUGINS, components: COMPONENTS, children: text });
  } catch {
    return <p className="plain-text">{text}</p>;
  }
}

/** HTML in the text is shown as text. */
export const Markdown = memo(({ text }: { text: string }): ReactNode => <div className="markdown">{render(text)}</div>);
