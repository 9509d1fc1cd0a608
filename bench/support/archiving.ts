import { openDatabase } from '@gearbox/platform';
import type { Kysely } from 'kysely';
import type { Tables } from '../../libs/runs/src/store/history/schema';
import { llm } from '../../test/support/nodes';
import { until } from '../../test/support/processes';
import { Stack } from '../../test/support/stack';
import { startLeanModel } from './lean-model';

/** Gives `use` a server that archives runs after a second and has the one-step app `a`, and that server's history. */
export async function withArchivingStack(
  env: Record<string, string>,
  use: (stack: Stack, db: Kysely<Tables>) => Promise<void>,
): Promise<void> {
  const [stack, model] = await Promise.all([
    Stack.start({ env: { GEARBOX_ARCHIVE_AFTER_SECONDS: '1', ...env } }),
    startLeanModel(),
  ]);
  const db = await openDatabase<Tables>({ GEARBOX_DATA_DIR: stack.env.GEARBOX_DATA_DIR!, ...env });
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/apps/a', { nodes: [llm('a', '{{ input }}')] });
    await use(stack, db);
  } finally {
    await Promise.all([db.destroy(), stack.stop(), model.stop()]);
  }
}

export const allArchived = (stack: Stack): Promise<unknown> =>
  until(async () => /^gearbox_ended_runs_in_redis 0$/m.test(await stack.get('/metrics')), 600_000);
