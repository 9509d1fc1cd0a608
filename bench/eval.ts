// Search quality through the HTTP API. Each set is a folder with corpus.jsonl, queries.jsonl and qrels.tsv.
// Usage: npm run eval [-- FOLDER...]. GEARBOX_EMBEDDING_MODEL, with its vendor's variables, makes the search hybrid.
import type { Run } from '@gearbox/contracts';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { TestBase } from '../test/support/knowledge';
import { SHARED_DATA } from '../test/support/shared-data';
import { Stack } from '../test/support/stack';

const DEPTH = 10;
/** Hits are chunks and judgements are of documents, so more are fetched than are scored. */
const HITS = 40;
const SEARCHES_AT_ONCE = 8;

const linesOf = (file: string): string[] =>
  readFileSync(file, 'utf8')
    .split(/\r?\n/)
    .filter((line) => line.trim());
const discounted = (gains: number[]): number =>
  gains.slice(0, DEPTH).reduce((sum, gain, rank) => sum + gain / Math.log2(rank + 2), 0);

/** By query, then by document. */
function readJudgements(folder: string): Map<string, Map<string, number>> {
  const judgements = new Map<string, Map<string, number>>();
  for (const [query = '', document = '', gain] of linesOf(join(folder, 'qrels.tsv')).map((line) => line.split('\t'))) {
    if (Number(gain) > 0)
      judgements.set(query, (judgements.get(query) ?? new Map<string, number>()).set(document, Number(gain)));
  }
  return judgements;
}

async function evaluate(stack: Stack, folder: string): Promise<void> {
  const base = await new TestBase(stack.workspace()).define();
  const run = (await base.api.post(`${base.path}/documents`, readFileSync(join(folder, 'corpus.jsonl')))) as Run;
  const { status, error } = await stack.sdk(base.api).runs.wait(run.id);
  if (status !== 'succeeded') throw new Error(`${folder}: ${error?.message}`);

  const judgements = readJudgements(folder);
  const queries = linesOf(join(folder, 'queries.jsonl'))
    .map((line) => JSON.parse(line) as { id: string; text: string })
    .filter(({ id }) => judgements.has(String(id)));
  const queue = queries.values();
  let total = 0;
  const work = async (): Promise<void> => {
    for (const { id, text } of queue) {
      const gains = judgements.get(String(id))!;
      const { hits, warnings } = await base.search(text, HITS);
      if (warnings) throw new Error(warnings.join(' '));
      const found = [...new Set(hits.map(({ document_id }) => document_id))];
      total +=
        discounted(found.map((document) => gains.get(document) ?? 0)) /
        discounted([...gains.values()].sort((a, b) => b - a));
    }
  };
  await Promise.all(Array.from({ length: SEARCHES_AT_ONCE }, work));
  console.log(
    `${basename(folder)}: nDCG@${DEPTH} ${(total / queries.length).toFixed(4)} over ${queries.length} queries`,
  );
}

async function main(given: string[]): Promise<void> {
  const shared = join(SHARED_DATA, 'retrieval');
  if (given.length === 0 && !existsSync(shared))
    throw new Error('Name the folder of a set: ../shared/data/retrieval is not there.');
  const passedOn = Object.entries(process.env).filter(([name]) =>
    /^(GEARBOX_EMBEDDING_MODEL$|OPENAI_|GEMINI_)/.test(name),
  );
  const stack = await Stack.start({ env: Object.fromEntries(passedOn) as Record<string, string> });
  try {
    for (const folder of given.length > 0 ? given : readdirSync(shared).map((name) => join(shared, name)))
      await evaluate(stack, folder);
  } finally {
    await stack.stop();
  }
}

void main(process.argv.slice(2));
