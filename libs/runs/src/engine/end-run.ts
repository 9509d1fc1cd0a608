import type { RunError } from '@gearbox/contracts';
import { outputOf } from '@gearbox/graph';
import { countEnding } from '../figures/app-figures';
import { reviewCanary } from '../figures/canary';
import { listEntry } from '../reading/run-list';
import { ABORT_CHANNEL, FINISHED, jobId, keys, timer, TIMERS, WEBHOOKS } from '../store/keys';
import { field, type RunState } from '../store/records';
import { exportOpenSpans } from '../telemetry/export';
import { approvalEntry } from './approvals';
import { citationsIn } from './citations';
import { leaveConversation } from './conversation';
import type { Driver } from './driver';

export interface Ending {
  status: 'succeeded' | 'failed' | 'cancelled';
  error?: RunError;
}

/** Ending the epoch is what stops a run: no job of it starts again, and no commit of it applies. */
export async function endRun(driver: Driver, ending: Ending): Promise<void> {
  const { tx, header, engine } = driver;
  const { approvals = [] } = await driver.state();
  const output = ending.status === 'succeeded' ? outputOf(await tx.loadOne(field.outcome(''))) : undefined;
  const end = { ...ending, at: tx.now, citations: output === undefined ? undefined : await citationsIn(tx, output) };
  tx.write(field.state, { end } satisfies RunState);
  Object.assign(tx.draft, { endsEpoch: true, hasNewStatus: true, jobs: undefined });
  // Only a mark: readers put the run itself in its place, with the usage that the commit script has added up.
  tx.emit('run.finished', null);

  tx.command('ZREM', TIMERS, timer('deadline', header));
  tx.command('ZADD', FINISHED, tx.now, timer('archive', header));
  if (header.webhook) tx.command('ZADD', WEBHOOKS, tx.now, timer('webhook', header, String(tx.now)));
  for (const path of approvals) {
    tx.command('ZREM', keys.approvals(header.tenant), approvalEntry(header.id, path));
    tx.command('ZREM', TIMERS, timer('timeout', header, path));
  }
  await leaveConversation(driver, output);
  countEnding(tx, header, end, 1);
  tx.afterCommit(() => {
    const { traceId: trace_id, id: run_id, tenant, app, createdAt } = header;
    engine.platform.log.info(
      { trace_id, run_id, tenant, app, status: end.status, code: end.error?.code, duration_ms: end.at - createdAt },
      'run finished',
    );
  });

  if (ending.status === 'succeeded') return tx.command('ZREM', keys.unsuccessfulRuns(header.tenant), listEntry(header));
  tx.command('PUBLISH', ABORT_CHANNEL, jobId(header.id, driver.epoch));
  exportOpenSpans(driver, ending);
  if (ending.status === 'failed' && header.trial) tx.afterCommit(() => reviewCanary(engine, header));
}
