import { type ApprovalRule, asText, GearboxError, type Json, type ToolApproval } from '@gearbox/contracts';
import { compileExpression, type Expression, onMeter, type Scope, script, type Task } from '@gearbox/graph';
import { definitionOf, fittedInput, isGraphTask } from '../graph/source';
import { approval, type GuardedCall, withoutFixed } from './approval';

interface ApprovedCallInput {
  prompt: string;
  call: Task<Json>;
  /** Each that applies is asked in turn. Without any, there is one plain approval. */
  rules?: ApprovalRule[];
  details?: GuardedCall;
}

export const ruleOf = (written: ToolApproval | undefined): ApprovalRule | undefined =>
  written === true ? {} : written || undefined;

export const compileRule = (when: string): Expression => compileExpression(when, (name) => name === 'arguments');

/** Only a plain false lets a call through. A `when` that cannot be evaluated, as on a missing argument, asks. */
function applies({ meter }: Scope, { when }: ApprovalRule, given: Json): boolean {
  try {
    return when === undefined || onMeter(() => compileRule(when).evaluate({ arguments: given }), meter) !== false;
  } catch (error) {
    if (error instanceof GearboxError) return true;
    throw error;
  }
}

const promptFor = ({ tool, arguments: given }: GuardedCall): string => `Call ${tool} with ${asText(given)}?`;

function withArguments({ snapshot, meter }: Scope, call: Task<Json>, given: Json): Task<Json> {
  const changed = isGraphTask(call)
    ? { input: onMeter(() => fittedInput(definitionOf(call.input, snapshot), given), meter) }
    : { arguments: given };
  return { ...call, input: { ...(call.input as object), ...changed } };
}

export const approvedCall = script<ApprovedCallInput, Json>(
  'approved-call',
  async ({ prompt, call, rules = [{}], details }, flow) => {
    let edited: GuardedCall | undefined;
    let unasked = rules;
    for (let count = 1; ; count++) {
      // An approver's edit may bring in a rule that did not apply before.
      const rule = unasked.find((other) => applies(flow.scope, other, (edited ?? details)?.arguments ?? null));
      if (!rule) break;
      unasked = unasked.filter((other) => other !== rule);
      const { groups, timeout_seconds } = rule;
      const question = {
        prompt: edited ? promptFor(edited) : prompt,
        groups,
        timeout_seconds,
        call: edited ?? details,
      };
      const decision = await flow.run(count === 1 ? 'approval' : `approval-${count}`, approval.task(question));
      if (details && decision.arguments) edited = { ...details, arguments: decision.arguments };
    }
    if (!edited) return flow.result('call', call);
    const result = await flow.result('call', withArguments(flow.scope, call, edited.arguments));
    const shown = withoutFixed(edited.arguments, Object.keys(edited.fixed ?? {}));
    return { ...result, remark: `The approver changed the arguments to ${asText(shown)}.` };
  },
);

/** The call, behind the approvals that its own rule and those of the agents above it ask for. */
export function guarded(scope: Scope, details: GuardedCall, call: Task<Json>, own?: ApprovalRule): Task<Json> {
  const covers = (name: string): boolean =>
    name.endsWith('.*') ? details.tool.startsWith(name.slice(0, -1)) : name === details.tool;
  const inherited = scope.guards.filter(({ tool }) => covers(tool)).map(({ tool: _tool, ...rule }) => rule);
  const all = own ? [own, ...inherited] : inherited;
  const rules = [...new Map(all.map((rule) => [asText([rule.when, rule.groups]), rule])).values()];
  if (!rules.some((rule) => applies(scope, rule, details.arguments))) return call;
  return approvedCall.task({ prompt: promptFor(details), call, rules, details });
}
