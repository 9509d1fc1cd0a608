import {
  asText,
  type Citation,
  citedNumbers,
  type Hit,
  isJsonObject,
  type Json,
  MARKDOWN_CODE,
  type StepTraits,
  WIKI_LINK,
  wikiLinkKey,
} from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import { field } from '../store/records';
import type { Transaction } from '../store/transaction';
import { restrictRun } from './restrictions';

/** How many of a run's first passages are looked through for the articles that an answer names. */
const MAX_PASSAGES_BY_NAME = 200;

const passagesIn = (output: unknown): Hit[] | undefined =>
  (isJsonObject(output) ? output.passages : output) as Hit[] | undefined;

/** Gives a step's passages numbers that are unique in the run, so that any later answer can cite them. */
export async function numberPassages(
  tx: Transaction,
  path: string,
  outcome: Outcome & { status: 'succeeded' },
  form: StepTraits['givesPassages'],
  turn?: string,
): Promise<Outcome> {
  const hits = passagesIn(outcome.output);
  if (!Array.isArray(hits) || isJsonObject(outcome.output) !== (form === 'field')) return outcome;
  const before = tx.guessNumber(field.passageCount(turn));
  const output = hits.map((hit, index) => ({ ...hit, n: before + index + 1 }));
  for (const { n } of output) tx.write(field.passage(n, turn), path);
  tx.write(field.passageCount(turn), before + output.length);
  await restrictRun(
    tx,
    output.flatMap(({ groups }) => (groups ? [groups] : [])),
  );
  return { ...outcome, output: isJsonObject(outcome.output) ? { ...outcome.output, passages: output } : output };
}

function stringsIn(value: Json): string[] {
  if (typeof value !== 'object' || value === null) return typeof value === 'string' ? [value] : [];
  // A passage that is handed on whole cites nothing, whatever brackets its own text has.
  return 'chunk_id' in value ? [] : Object.values(value).flatMap(stringsIn);
}

async function loadPassages(tx: Transaction, numbers: number[], turn?: string): Promise<Hit[]> {
  const paths = await tx.load<string>(numbers.map((n) => field.passage(n, turn)));
  const steps = await tx.load<{ output: unknown }>(paths.map(field.outcome));
  return numbers.flatMap((n, index) => passagesIn(steps[index]?.output)?.find((hit) => hit.n === n) ?? []);
}

/** The passages that an output really cites: by number, or a wiki's article as [[its name]]. */
export async function citationsIn(tx: Transaction, output: Json, turn?: string): Promise<Citation[] | undefined> {
  if (!/[[【]\^?\d|\[\[[^[]/.test(asText(output))) return undefined;
  const count = tx.guessNumber(field.passageCount(turn));
  if (count === 0) return [];
  const prose = stringsIn(output).map((text) => text.replace(MARKDOWN_CODE, ''));
  const numbers = new Set(prose.flatMap((text) => citedNumbers(text, count)));
  const names = new Set(
    prose.flatMap((text) => Array.from(text.matchAll(WIKI_LINK), ([, name = '']) => wikiLinkKey(name))),
  );
  const first = Array.from(
    { length: names.size > 0 ? Math.min(count, MAX_PASSAGES_BY_NAME) : 0 },
    (_, index) => index + 1,
  );
  const candidates = [...new Set([...numbers, ...first])].filter((n) => n >= 1 && n <= count).sort((a, b) => a - b);
  return (await loadPassages(tx, candidates, turn))
    .filter(
      ({ n, server, document_id }) => numbers.has(n!) || (server !== undefined && names.has(wikiLinkKey(document_id))),
    )
    .map(({ n, title, url, knowledge_base, server, document_id, chunk_id, page, sheet, slide, text }) => ({
      n: n!,
      title,
      url,
      knowledge_base,
      server,
      document_id,
      chunk_id,
      page,
      sheet,
      slide,
      text,
    }));
}
