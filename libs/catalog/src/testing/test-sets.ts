import { compileCheck } from '@gearbox/composites';
import {
  type Check,
  chooseModels,
  GearboxError,
  LIMITS,
  messageOf,
  offeredTools,
  type Snapshot,
  stringifyJson,
  type TestCase,
  type TestRecord,
  type TestSet,
  toolSourceNames,
} from '@gearbox/contracts';
import type { CatalogLog, TestSetHead } from '../catalog-log';
import type { Breakage } from '../references';
import type { TenantCatalog } from '../tenant-catalog';
import { digestOf } from './app-uses';

const MOST_NAMED_TOOLS = 10;

function refuseRepeats(id: string, what: string, names: string[]): void {
  const seen = new Set<string>();
  const repeated = names.find((name) => seen.size === seen.add(name).size);
  if (repeated !== undefined) throw new GearboxError('invalid_request', `${id} has two ${what} "${repeated}".`);
}

/** Throws what is wrong with a set in itself. */
export function checkTestSet(id: string, set: TestSet): void {
  const { checks, cases } = set;
  const [names, ids] = [checks.map(({ name }) => name), cases.map((one) => String(one.id))];
  refuseRepeats(id, 'checks named', names);
  refuseRepeats(id, 'cases with the id', ids);
  // It grows case by case, and must still go back in through one request after an export.
  if (Buffer.byteLength(stringifyJson(set)) > LIMITS.bodyBytes)
    throw new GearboxError('too_large', `${id} may have ${LIMITS.bodyBytes} bytes. Split it into several sets.`);
  for (const { name, expect } of checks) {
    try {
      if (expect !== undefined) compileCheck(expect);
    } catch (error) {
      throw new GearboxError('invalid_expression', `${id}, the check "${name}": ${messageOf(error)}`);
    }
  }
}

/** Throws if a judge has no model. Gives a warning for answers that no tool will ask for. */
export function checkTestSetAgainst(id: string, { checks, cases }: TestSet, snapshot: Snapshot): string[] {
  for (const { name, judge, model } of checks)
    if (judge !== undefined && chooseModels(snapshot, 'chat', model).length === 0)
      throw new GearboxError('unknown_model', `${id}, the check "${name}": no provider offers its chat model.`);
  const servers = toolSourceNames(snapshot);
  const offered = new Set(
    servers.flatMap((server) => offeredTools(snapshot, server).map(({ name }) => `${server}.${name}`)),
  );
  const unlisted = ['gearbox', ...servers.filter((server) => !snapshot.discovered.has(server))];
  const answered = new Set(
    cases.flatMap(({ tools = {}, tool_calls = [] }) => [...Object.keys(tools), ...tool_calls.map(({ tool }) => tool)]),
  );
  return [...answered]
    .filter((tool) => !offered.has(tool) && !unlisted.some((server) => tool.startsWith(`${server}.`)))
    .slice(0, MOST_NAMED_TOOLS)
    .map((tool) => `${id}: a case answers for "${tool}", which is no tool. Write it as SERVER.tool.`);
}

/** A new `min_score` or description leaves the digest, and so the scores that were earned, as they are. */
export const headOf = ({ app, min_score, checks, cases }: TestSet): TestSetHead => ({
  app,
  minScore: min_score,
  digest: digestOf({ checks, cases }),
  judges: checks.filter(({ judge }) => judge !== undefined).map(({ name, model }) => ({ name, model })),
});

function faultOfJudge(model: Check['model'], snapshot: Snapshot): string | undefined {
  try {
    return chooseModels(snapshot, 'chat', model).length === 0 ? 'No provider offers its chat model.' : undefined;
  } catch (error) {
    return messageOf(error);
  }
}

/** The judges that have lost their model. No snapshot holds test sets, so `breakagesBetween` cannot find them. */
export function judgeBreakages(log: CatalogLog, before: Snapshot, after: Snapshot): Breakage[] {
  return log.all('test-sets').flatMap(({ name: set, head }) =>
    (head?.judges ?? []).flatMap(({ name, model }) => {
      const fault = faultOfJudge(model, after);
      if (!fault || faultOfJudge(model, before)) return [];
      const finding = { code: 'unknown_model', node: null, message: `The check "${name}" has no judge. ${fault}` };
      return { object: `test-sets/${set}`, finding, isError: true, isBuiltIn: false };
    }),
  );
}

export async function readTestSet(
  catalog: TenantCatalog,
  name: string,
  revision?: number,
): Promise<TestRecord['testSet'] & { set: TestSet }> {
  const stored = catalog.log.current('test-sets', name, revision);
  if (!stored?.head) throw new GearboxError('not_found', `There is no test-sets/${name}.`);
  return { name, version: stored.version, digest: stored.head.digest, set: (await catalog.bodyOf(stored)) as TestSet };
}

/** A case takes the place of the one that has its id. */
export function withCases(set: TestSet, added: TestCase[]): TestSet {
  const ids = added.map(({ id }) => String(id));
  refuseRepeats('The file', 'cases with the id', ids);
  return { ...set, cases: [...new Map([...set.cases, ...added].map((one) => [String(one.id), one])).values()] };
}
