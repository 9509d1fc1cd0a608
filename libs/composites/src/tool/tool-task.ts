import {
  type ApprovalRule,
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  offeredTools,
  type Snapshot,
  toolSourceOf,
} from '@gearbox/contracts';
import {
  fullNameOf,
  onMeter,
  type ResolvedTool,
  resolveTool,
  type Scope,
  step,
  type Task,
  type ToolGuard,
} from '@gearbox/graph';
import { guarded } from '../approval/guarded-call';
import { appTask } from '../graph/source';

export interface CallOptions {
  approval?: ApprovalRule;
  /** The arguments that an approver cannot change. */
  fixed?: JsonObject;
  /** For the tools that an app calls in turn. */
  guards?: ToolGuard[];
  inConversation?: boolean;
}

/** The catalog may call a tool idempotent because it honours the idempotency key, which is another in each step. */
function hasEffect(snapshot: Snapshot, tool: ResolvedTool & { source: 'server' }): boolean {
  const { server, name } = tool;
  const { idempotent, read_only } = offeredTools(snapshot, server).find((offered) => offered.name === name) ?? tool;
  return !idempotent || (!read_only && toolSourceOf(snapshot, server)?.tools?.[name]?.idempotent === true);
}

function bareCall(snapshot: Snapshot, tool: ResolvedTool, given: Json, options: CallOptions): Task<Json> {
  if (tool.source === 'app')
    return { ...appTask(snapshot, tool.name, given, options.inConversation), guards: options.guards };
  if (!isJsonObject(given))
    throw new GearboxError('invalid_arguments', `The arguments of "${tool.name}" must be an object.`);
  if (tool.source === 'builtin') return step('builtin', { tool: tool.name, arguments: given });
  const call = step('tool', { server: tool.server, tool: tool.name, arguments: given });
  const fixed = Object.keys(options.fixed ?? {});
  return { ...call, ...(fixed.length > 0 && { fixed }), ...(hasEffect(snapshot, tool) && { hasEffect: true }) };
}

/** One call of a tool, wherever it lives. Every call is made here, so that none gets round an approval. */
export function toolTask(scope: Scope, tool: ResolvedTool, given: Json, options: CallOptions = {}): Task<Json> {
  const call = onMeter(() => bareCall(scope.snapshot, tool, given, options), scope.meter);
  if (!options.approval && scope.guards.length === 0) return call;
  const details = { tool: fullNameOf(tool), arguments: given, input_schema: tool.input_schema, fixed: options.fixed };
  return guarded(scope, details, call, options.approval);
}

/** Runs the stable version of an app inside the current run. */
export function appCall(scope: Scope, app: string, input: Json, options?: CallOptions): Task<Json> {
  if (!scope.snapshot.apps.has(app)) throw new GearboxError('not_found', `There is no app "${app}".`);
  return toolTask(scope, resolveTool(scope.snapshot, `internal.${app}`), input, options);
}
