import { ApiError, everyItem, type Run } from '@gearbox/sdk';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from '../connection';
import { type OutputOptions, printJson } from '../output';
import { formatReport, type Replayed, summarise } from '../replay-report';

export interface ReplayOptions extends OutputOptions {
  from: string;
  to?: string;
  app?: string;
  speed: number;
  liveModels?: boolean;
  appVersion?: number;
}

export async function replay({ from, to, app, speed, liveModels, appVersion, json }: ReplayOptions): Promise<void> {
  if (appVersion !== undefined && !(app && liveModels)) throw new Error('--app-version needs --app and --live-models.');
  const { runs } = connect();
  const listed = await everyItem((page) => runs.list({ from, to, app, ...page }));
  const recorded = listed.filter(({ status }) => status === 'succeeded' || status === 'failed').reverse();
  if (!recorded[0]) throw new Error('No run that succeeded or failed began in that time.');

  const [firstArrival, startedAt] = [Date.parse(recorded[0].created_at), Date.now()];
  const sending: Promise<Run | Error>[] = [];
  for (const { id, created_at } of recorded) {
    const waitMs = startedAt + (Date.parse(created_at) - firstArrival) / speed - Date.now();
    if (waitMs > 0) await sleep(waitMs);
    sending.push(runs.replay(id, { live_models: liveModels, version: appVersion }).catch((error: Error) => error));
  }
  const results = await Promise.all(sending);
  const seconds = (Date.now() - startedAt) / 1000;

  // Read afterwards, so that the reading is no part of the load.
  const replays: Replayed[] = [];
  for (const run of results)
    if (!(run instanceof Error)) replays.push({ run, attempts: await everyItem((page) => runs.steps(run.id, page)) });
  // Ingestions are listed as runs, and are never replayed.
  const errors = results
    .filter((result) => result instanceof Error)
    .filter((error) => !(error instanceof ApiError && error.problem.code === 'conflict'));
  const report = summarise(replays, seconds);
  if (json) printJson({ ...report, not_sent: errors.length });
  else console.log(formatReport(report));
  if (errors[0]) throw new Error(`${errors.length} runs could not be sent. The first: ${errors[0].message}`);
}
