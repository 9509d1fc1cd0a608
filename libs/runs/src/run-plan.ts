import { type Caller, isOperator, type TenantCatalog, workspaceOf } from '@gearbox/catalog';
import { assertRunnable, fittedInput, graphTask } from '@gearbox/composites';
import {
  type Budget,
  GearboxError,
  type GivenFile,
  type Graph,
  type Json,
  type Snapshot,
  type StartRun,
  webhookOptionsOf,
} from '@gearbox/contracts';
import type { ConversationTurn, Task } from '@gearbox/graph';
import type { Engine } from './engine/engine';
import { drawVersion } from './figures/canary';
import { assertMayRunApp, assertMayRunVersion, limitsFor } from './run-limits';
import type { Replay, RunHeader } from './store/records';
import { assertOpenToCaller, isSteeredByUser, userFor, withFixedFields } from './token-request';

export type GivenTurn = Omit<ConversationTurn, 'attachments'> & { attachments?: GivenFile[] };

/** What a run is to do. */
export interface RunPlan extends Pick<
  StartRun,
  'conversation' | 'user' | 'metadata' | 'priority' | 'timeout_seconds' | 'max_steps'
> {
  /** What usage figures call it if it has no app: one word, such as `graph`, `search` or `chat`. */
  kind: string;
  /** A composite. To run one step, wrap it in `single`. */
  root: Task;
  /** Shown as the run's input, and read by its graph. */
  input: Json;
  /** What the user said, if the input has it under a name of the app's own. */
  said?: string;
  /** Stands in for a `conversation`, from a client that keeps its own history. */
  earlierTurns?: GivenTurn[];
  attachments?: GivenFile[];
  graph?: Graph;
  app?: string;
  version?: number;
  trial?: string;
  isSteered?: boolean;
  budget?: Budget;
  webhook?: RunHeader['webhook'];
  /** It is left out of run lists and usage counts. */
  isHidden?: boolean;
  replay?: Replay;
  /** A replay sees the documents that its original saw, and without live models its catalog too. */
  revision?: number;
  groups?: string[] | null;
  /** The groups of each restricted document that its input tells of. */
  restrictions?: string[][];
}

/**
 * Makes a plan from the catalog, or refuses. It is asked again if the catalog turns out to have changed. A run in a
 * conversation may get another id than `runId`.
 */
export type Planner = (snapshot: Snapshot, runId: string) => RunPlan | Promise<RunPlan>;

type ChosenGraph = Pick<RunPlan, 'root' | 'app' | 'version' | 'trial' | 'isSteered'> & { graph: Graph };

/** An app that has only drafts is in no snapshot, and runs only by its version. */
function assertNamesDraft({ log }: TenantCatalog, snapshot: Snapshot, name: string, version?: number): void {
  const lost = snapshot.lost?.get(`apps/${name}`);
  if (lost) throw lost;
  if (!log.current('apps', name, snapshot.revision)) throw new GearboxError('not_found', `There is no app "${name}".`);
  if (version === undefined)
    throw new GearboxError('not_found', `The app "${name}" has only a draft. Promote it, or name its "version".`);
}

async function chooseVersion(
  engine: Engine,
  snapshot: Snapshot,
  name: string,
  { version, conversation, user }: StartRun,
): Promise<ChosenGraph> {
  const app = snapshot.apps.get(name);
  const catalog = engine.catalog.of(snapshot.tenant);
  if (!app) assertNamesDraft(catalog, snapshot, name, version);
  const serving =
    app &&
    (version === undefined
      ? drawVersion(app, conversation, user)
      : [app.stable, app.canary].find((candidate) => candidate?.version === version));
  const graph = serving?.graph ?? (await catalog.graphOf(name, version ?? 0));
  if (!graph) throw new GearboxError('not_found', `There is no version ${version} of the app "${name}".`);
  // A built-in app may differ in the next release, and a retired version is in no snapshot, so those travel with the run.
  const root = graphTask(serving?.version ? { app: name, version: serving.version } : { graph });
  const trial = serving && app?.canary?.trial;
  return { root, graph, app: name, version: serving?.version ?? version, trial, isSteered: !serving };
}

/** The request's webhook, else the graph's. Whether it may be on a private network depends on who wrote it. */
function webhookOf(
  { catalog }: Engine,
  caller: Caller,
  request: StartRun,
  { graph, app, version = 0 }: Pick<RunPlan, 'graph' | 'app' | 'version'>,
): RunPlan['webhook'] {
  const written = request.webhook ?? graph?.webhook;
  if (written === undefined) return undefined;
  const saved =
    request.webhook || app === undefined ? undefined : catalog.of(caller.tenant).log.version('apps', app, version);
  return { ...webhookOptionsOf(written), trusted: saved ? saved.trusted === true : isOperator(caller) };
}

/** The plan of an app or a graph, as `POST /v1/runs` asks for it. `inputFor` makes the input to suit the version drawn. */
export function graphPlanner(
  engine: Engine,
  caller: Caller,
  request: StartRun,
  inputFor?: (graph: Graph) => Json,
): Planner {
  const { app, graph: inline, conversation, metadata, priority, version } = request;
  assertMayRunApp(caller, app);
  if (request.draft_of !== undefined && caller.role !== 'admin')
    throw new GearboxError('forbidden', 'Only an admin may run a graph as the draft of an app.');
  assertOpenToCaller(caller, request);
  const user = userFor(caller, request.user);
  return async (snapshot) => {
    if (app !== undefined && version !== undefined) assertMayRunVersion(caller, snapshot, app, version);
    const chosen: ChosenGraph = inline
      ? { root: graphTask({ graph: inline }), graph: inline }
      : await chooseVersion(engine, snapshot, app as string, { ...request, user });
    const { graph } = chosen;
    const input = await engine.services.checks.inTurn(workspaceOf(caller.tenant), () => {
      assertRunnable(graph, snapshot);
      return fittedInput(graph, withFixedFields(inputFor?.(graph) ?? request.input ?? null, caller.token?.input));
    });
    const { budget, timeout_seconds, max_steps } = limitsFor(caller, request, graph);
    const webhook = webhookOf(engine, caller, request, chosen);
    return {
      kind: 'graph',
      root: chosen.root,
      graph,
      app: chosen.app ?? request.draft_of,
      version: chosen.version,
      trial: chosen.trial,
      input,
      attachments: request.attachments?.map((id) => ({ id })),
      conversation,
      user,
      metadata,
      isSteered: chosen.isSteered || isSteeredByUser(caller, request) || undefined,
      priority,
      webhook,
      budget,
      timeout_seconds,
      max_steps,
    };
  };
}
