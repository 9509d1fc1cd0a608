import { ApiError, everyItem, type Gearbox, type Run, type StartTest, type TestOutput } from '@gearbox/sdk';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { connect } from '../connection';
import { readDefinitions } from '../definition-files';
import { type FailedSet, junitOf } from '../junit';
import { EXIT, formatUsage, type OutputOptions, printable, printJson, warn } from '../output';
import { stayWithRun } from '../stay-with-run';
import { formatTest, hasPassed } from '../test-report';

export interface TestOptions extends OutputOptions {
  draft?: string;
  appVersion?: number;
  against?: StartTest['against'];
  set?: string;
  budgetUsd?: number;
  junit?: string;
}

/** Saves the app as a draft and nothing else, as any other definition would take effect at once. */
async function saveDraft(client: Gearbox, app: string, path: string): Promise<number> {
  const items = readDefinitions(path);
  const apps = items.filter(({ kind }) => kind === 'apps');
  const own = items.length === 1 ? apps[0] : apps.find(({ name }) => name === app);
  if (!own) throw new Error(`${path} has no apps/${app}.`);
  const result = await client.apply({ items: [{ ...own, name: app, draft: true }] });
  for (const warning of result.warnings) warn(warning);
  if (result.change_id)
    throw new Error(`The draft waits for another admin to approve the change ${result.change_id}. Or test in staging.`);
  const others = items.filter((item) => item !== own && item.kind !== 'apps' && item.kind !== 'secrets');
  const preview = others.length > 0 ? await client.apply({ items: others, dry_run: true }).catch(() => {}) : undefined;
  for (const { kind, name } of preview?.items.filter(({ action }) => action !== 'unchanged') ?? [])
    warn(`${kind}/${name} differs from what is saved, which the test uses. "gearbox apply --draft" saves it.`);
  return result.items[0]?.version as number;
}

async function setsOf(client: Gearbox, app: string): Promise<string[]> {
  const sets = await everyItem((page) => client.catalog('test-sets').list(page));
  const names = sets.filter(({ body }) => body?.app === app).map(({ name }) => name);
  if (names.length === 0) throw new Error(`No test set names the app "${app}". Save one with "gearbox apply".`);
  return names;
}

async function follow(runs: Gearbox['runs'], id: string): Promise<Run> {
  if (process.stderr.isTTY) {
    for await (const { event, data } of runs.events(id))
      if (event === 'step.progress' && data.node === '') process.stderr.write(`\r${data.done}/${data.total}\x1b[K`);
    process.stderr.write('\r\x1b[K');
  }
  return runs.wait(id);
}

async function runSet(
  { tests, runs }: Gearbox,
  app: string,
  request: StartTest,
): Promise<TestOutput & { run_id: string }> {
  const { id } = await tests.start(app, request);
  const cancel = (): void =>
    void runs
      .cancel(id)
      .catch(() => {})
      .then(() => process.exit(130));
  // CI stops a job with SIGTERM, and its test must not go on spending.
  process.once('SIGINT', cancel).once('SIGTERM', cancel);
  const { status, output, error, usage } = await stayWithRun(id, (patient) => follow(patient, id));
  process.off('SIGINT', cancel).off('SIGTERM', cancel);
  console.error(`Run ${id}: ${formatUsage(usage)}.`);
  if (status !== 'succeeded') throw new Error(`The test did not finish. ${error?.message ?? 'It was cancelled.'}`);
  return { run_id: id, ...(output as TestOutput) };
}

export async function test(app: string, options: TestOptions): Promise<void> {
  const { draft, against, set, budgetUsd: usd, junit, json } = options;
  const client = connect();
  let version = draft === undefined ? options.appVersion : await saveDraft(client, app, draft);
  const results: TestOutput[] = [];
  const failed: FailedSet[] = [];
  for (const test_set of set === undefined ? await setsOf(client, app) : [set]) {
    try {
      const result = await runSet(client, app, { test_set, version, against, budget: usd ? { usd } : undefined });
      // A draft that someone saves meanwhile must not get the remaining sets.
      version = result.version || undefined;
      results.push(result);
      if (!json) console.log(printable(formatTest(app, result)));
    } catch (error) {
      failed.push({ test_set, error: error as Error });
      // A set that is refused has cost nothing. After one that was cancelled or cut off, no other should spend.
      if (!(error instanceof ApiError && error.problem.status === 422)) break;
    }
  }
  if (json) printJson({ app, passed: failed.length === 0 && results.every(hasPassed), results });
  if (junit !== undefined) {
    mkdirSync(dirname(junit), { recursive: true });
    writeFileSync(junit, junitOf(app, results, failed));
  }
  // The last error is printed as the command's own, and decides its exit code.
  const last = failed.pop();
  for (const { error } of failed) console.error(printable(error.message));
  if (last) throw last.error;
  if (!results.every(hasPassed)) process.exitCode = EXIT.failed;
}
