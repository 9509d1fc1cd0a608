import type { ChangeItem, Gearbox } from '@gearbox/sdk';
import { join } from 'node:path';
import { readDefinitions } from '../definition-files';
import { appEntry, PACKAGE_ROOT } from '../package-paths';
import { printAnswer } from './ask';
import { ingestPath } from './ingest';

const QUESTION = 'What happens to a run when a worker crashes?';
const KNOWLEDGE_BASE = 'gearbox-docs';
const DOCS = join(PACKAGE_ROOT, 'docs');

/** Over stdio the tool pool starts and mends it, and it needs no port. Its paths are this machine's, so it is in no file. */
const WIKI_SERVER: ChangeItem = {
  kind: 'mcp-servers',
  name: 'gearbox-wiki',
  body: { transport: 'stdio', command: process.execPath, args: [appEntry('wiki-mcp'), '--stdio', '--wiki', DOCS] },
};

export async function showSample(client: Gearbox): Promise<void> {
  const { warnings } = await client.apply({
    items: [...readDefinitions(join(PACKAGE_ROOT, 'examples/sample')), WIKI_SERVER],
  });
  for (const warning of warnings) console.error(`warning: ${warning}`);
  await ingestPath(client, KNOWLEDGE_BASE, DOCS, { only: /\.md$/ });
  console.log(`\n> ${QUESTION}\n`);
  await printAnswer(client, { q: QUESTION });
}
