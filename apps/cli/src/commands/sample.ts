import type { Gearbox } from '@gearbox/sdk';
import { join } from 'node:path';
import { readDefinitions } from '../definition-files';
import { PACKAGE_ROOT } from '../package-paths';
import { printAnswer } from './ask';
import { ingestPath } from './ingest';

const QUESTION = 'What happens to a run when a worker crashes?';

export async function showSample(client: Gearbox): Promise<void> {
  await client.apply({ items: readDefinitions(join(PACKAGE_ROOT, 'examples/sample')) });
  await ingestPath(client, 'gearbox-docs', join(PACKAGE_ROOT, 'docs'));
  console.log(`\n> ${QUESTION}\n`);
  await printAnswer(client, { q: QUESTION });
}
