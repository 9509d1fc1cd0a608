import type { Gearbox } from '@gearbox/sdk';
import { join } from 'node:path';
import { readDefinitions } from '../definition-files';
import { PACKAGE_ROOT } from '../package-paths';
import { printAnswer } from './ask';

const QUESTION = 'What happens to a run when a worker crashes?';

export async function showSample(client: Gearbox): Promise<void> {
  await client.apply({ items: readDefinitions(join(PACKAGE_ROOT, 'examples/sample')) });
  console.log(`\n> ${QUESTION}\n`);
  await printAnswer(client, { q: QUESTION });
}
