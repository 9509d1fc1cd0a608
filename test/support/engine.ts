import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import type { Graph, Json } from '@gearbox/contracts';
import { createRun } from '../../libs/runs/src/create-run';
import { openEngine } from '../../libs/runs/src/open-engine';
import { graphPlanner } from '../../libs/runs/src/run-plan';
import { startPlatform } from './redis';

// Jest loads this module afresh for each test file, so each file has its own.
export let opened: Awaited<ReturnType<typeof openEngine>>;

/** Opens an engine, with no worker, on a Redis of its own for the tests of this file. */
export function useEngine() {
  let started: Awaited<ReturnType<typeof startPlatform>>;
  beforeAll(async () => {
    started = await startPlatform();
    opened = await openEngine(started.platform.settings, 'test');
  });
  afterAll(async () => {
    opened.health.close();
    await opened.platform.close();
    await started.stop();
  });
}

/** Makes a run of these nodes as the operator, and gives its address. */
export async function startGraph(nodes: object[], input?: Json) {
  const { engine, platform } = opened;
  const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'default/dev' };
  const planner = graphPlanner(engine, caller, { graph: { nodes } as Graph, input });
  return { tenant: caller.tenant, id: (await createRun(engine, platform.outbound, caller, {}, planner)).id };
}
