import { GearboxError, type Graph, type Json, type Snapshot } from '@gearbox/contracts';
import { type AppLimits, checkStructure, graphRefusal, schemaMismatch, type Task, withDefaults } from '@gearbox/graph';

/** Where a graph's definition is found. What the catalog holds is only named, so that runs stay small. */
export type GraphSource = { app: string; version: number } | { skill: string } | { graph: Graph };

/** A whole graph. Without `input` it takes the run's. A migration sets `isRecompiled` if its edges may have changed. */
export type WholeGraphInput = GraphSource & { input?: Json; inConversation?: boolean; isRecompiled?: true };

/** A graph that a note of the run holds as its `graph`, as a draft is in no snapshot and a test runs it many times. */
export type NotedGraphInput = { note: string; input: Json; inConversation: boolean };

/** One round of a loop, whose nodes are found through the graph around it. */
export interface RoundInput {
  index: number;
  item?: Json;
  previous?: Json;
}

export const graphTask = (input: WholeGraphInput | NotedGraphInput | RoundInput): Task<Json> => ({
  kind: 'graph',
  input,
});

export const isGraphTask = (task: Task): task is Task & { input: WholeGraphInput } => task.kind === 'graph';

export function definitionOf(source: GraphSource, snapshot: Snapshot): Graph {
  if ('graph' in source) return source.graph;
  if ('skill' in source) {
    const skill = snapshot.skills.get(source.skill);
    if (skill?.format === 'steps') return skill.graph;
    throw new GearboxError('not_found', `There is no step skill "${source.skill}".`);
  }
  const app = snapshot.apps.get(source.app);
  const found = app?.stable.version === source.version ? app.stable : app?.canary;
  if (found?.version === source.version) return found.graph;
  throw new GearboxError('not_found', `There is no version ${source.version} of the app "${source.app}".`);
}

/** The input as the graph is to get it, with its schema's defaults. */
export function fittedInput({ input_schema }: Graph, given: Json): Json {
  if (!input_schema) return given;
  const input = withDefaults(input_schema, given);
  const mismatch = schemaMismatch(input_schema, input);
  if (mismatch) throw new GearboxError('invalid_arguments', `The input does not fit "input_schema": ${mismatch}.`);
  return input;
}

export function limitsOf(app: string, { budget, max_steps: maxSteps, timeout_seconds }: Graph): AppLimits | undefined {
  if (!budget && !maxSteps && !timeout_seconds) return undefined;
  return { app, budget, maxSteps, timeoutMs: timeout_seconds && timeout_seconds * 1000 };
}

/** The stable version of an app, as a task of another graph. */
export function appTask(snapshot: Snapshot, app: string, given: Json, inConversation?: boolean): Task<Json> {
  const stable = snapshot.apps.get(app)?.stable;
  if (!stable) throw new GearboxError('not_found', `There is no app "${app}".`);
  const { graph, version } = stable;
  // An earlier release may have saved what this one refuses.
  const { errors } = checkStructure(graph);
  if (errors.length > 0) throw graphRefusal(errors, `The app "${app}"`);
  const input = fittedInput(graph, given);
  return { ...graphTask({ app, version, input, inConversation }), limits: limitsOf(app, graph) };
}
