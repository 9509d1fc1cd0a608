import type { Link, List, Nodes, Parents, PhrasingContent, Root, Text } from 'mdast';
import { findAndReplace } from 'mdast-util-find-and-replace';

const LINE_BREAK = /^<br\s*\/?>$/i;
const BEFORE_A_REFERENCE = /\n(?=\[[^\]\n]+\]:)/g;
const LATIN = /[A-Za-z0-9]/;
/** One whose backslashes are doubled has been escaped by its writer. */
const WINDOWS_PATH = /(?:\b[A-Za-z]:|(?<!\S)\\\\[\w.-]+)\\(?!\\)\S*/g;
const ESCAPE = /\\([!-/:-@[-`{-~])/g;
const CHINESE_PUNCTUATION = /[，。、；：！？（）【】《》「」“”]/;
/** Drawing takes more of the stack than parsing does. */
const DEEPEST = 100;

/** A node as it stands in the text, with a little of what is around it. */
interface Excerpt {
  before: string;
  written: string;
  after: string;
}

function excerptOf({ position }: Nodes, source: string): Excerpt {
  const [start = 0, end = 0] = [position?.start.offset, position?.end.offset];
  return {
    before: source.slice(Math.max(0, start - 4), start),
    written: source.slice(start, end),
    after: source.slice(end, end + 4),
  };
}

const text = (value: string): Text => ({ type: 'text', value });

/** The marks in `__init__`, `2*3*4`, `138****5678` and a pair of globs are part of what is said. */
function hasLiteralMarks({ before, written, after }: Excerpt): boolean {
  const [left, right] = [before.replace(/\*+$/, ''), after.replace(/^\*+/, '')];
  const marked = before.slice(left.length) + written + after.slice(0, after.length - right.length);
  const isName = /^__\w+__$/.test(written);
  const isInWords = LATIN.test(left.slice(-1)) && LATIN.test(right.charAt(0));
  const isMask = marked.startsWith('****') || marked.endsWith('****');
  const isGlob = left.endsWith('/') && /\/\*+$/.test(marked);
  return isName || isInWords || isMask || isGlob;
}

function withBackslashes(value: string, { written }: Excerpt): string {
  let restored = value;
  for (const [path] of written.matchAll(WINDOWS_PATH))
    restored = restored.replace(path.replace(ESCAPE, '$1'), () => path);
  return restored;
}

function restoreLink(link: Link, { before, written }: Excerpt): Nodes[] {
  // A call, such as `handlers[name](event)`.
  if (written.startsWith('[') && LATIN.test(before.slice(-1)) && !link.url.includes(':')) return [text(written)];
  // A bare address ends at a space, and Chinese has none.
  const end = /^(https?:|www\.)/i.test(written) ? written.search(CHINESE_PUNCTUATION) : -1;
  if (end < 0) return [link];
  const [address, rest] = [written.slice(0, end), written.slice(end)];
  return [{ ...link, url: link.url.slice(0, -rest.length), children: [text(address)] }, text(rest)];
}

/** Markdown counts on from the first number, which is right only for a list that repeats it. */
function keepNumbers({ children }: List, source: string): void {
  const numbers = children.map((item) => parseInt(excerptOf(item, source).written));
  if (new Set(numbers).size === 1) return;
  for (const [index, item] of children.entries()) item.data = { hProperties: { value: `${numbers[index]}` } };
}

function restore(parent: Parents, source: string, depth = 0): void {
  if (depth > DEEPEST) throw new RangeError(`Markdown may nest ${DEEPEST} deep.`);
  parent.children = parent.children.flatMap((node): Nodes[] => {
    if (node.type === 'html' && LINE_BREAK.test(node.value)) return [{ type: 'break' }];
    if (node.type === 'text') return [text(withBackslashes(node.value, excerptOf(node, source)))];
    if (!('children' in node)) return [node];
    restore(node, source, depth + 1);
    if (node.type === 'link') return restoreLink(node, excerptOf(node, source));
    if (node.type === 'list' && node.ordered) keepNumbers(node, source);
    // A cell beyond the last of these would be left out.
    if (node.type === 'table') {
      const length = Math.max(...node.children.map((row) => row.children.length));
      node.align = Array.from({ length }, (_, column) => node.align?.[column] ?? null);
    }
    if (node.type !== 'strong' && node.type !== 'emphasis') return [node];
    const excerpt = excerptOf(node, source);
    const marks = excerpt.written.slice(0, node.type === 'strong' ? 2 : 1);
    return hasLiteralMarks(excerpt) ? [text(marks), ...node.children, text(marks)] : [node];
  }) as PhrasingContent[];
}

/** Keeps what Markdown would take for markup, where a model or a quoted document most likely meant the characters. */
export function remarkAsWritten(this: { data(): object }): (tree: Root, file: { toString(): string }) => void {
  // As a definition, a closing line such as "[1]: file.md" would not be shown, and "[^2]" would get another number.
  ((this.data() as { micromarkExtensions?: object[] }).micromarkExtensions ??= []).push({
    disable: { null: ['definition', 'gfmFootnoteDefinition'] },
  });
  return (tree, file) => {
    restore(tree, file.toString());
    findAndReplace(tree, [BEFORE_A_REFERENCE, () => ({ type: 'break' })]);
  };
}
