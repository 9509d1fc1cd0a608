import { type AssistantMessage, type ChatRequest, type ChatTurn, parseArguments } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import type { Reply } from '../adapters/adapter';
import { tokenDetailsOf } from '../billing';
import type { VendorRequest } from '../vendor-request';
import type { ArgumentNames } from './argument-names';
import { prefixDigest } from './signed-reasoning';
import { digestOf, type WireNames } from './wire-names';

/** A server that cannot parse a call, or find where thinking ends, loses the answer and still reports success. */
function warnOfLostAnswer({ endsForCalls }: Reply, { candidate, context, text, thinking }: VendorRequest): void {
  if (endsForCalls) context.warn(`${candidate.label} ended its turn to call a tool, but sent no call.`);
  else if (!text.trim()) context.warn(`${candidate.label} ${thinking ? 'thought, but ' : ''}wrote no answer.`);
}

export function toTurn(
  reply: Reply,
  sent: ChatRequest,
  outgoing: VendorRequest,
  names: WireNames,
  argumentNames: ArgumentNames,
): ChatTurn {
  const { ending, calls, native, stopSequence } = reply;
  const message: AssistantMessage = { role: 'assistant', content: outgoing.text };
  const turn: ChatTurn = {
    message,
    finish_reason: ending,
    stop_sequence: stopSequence,
    tokens: tokenDetailsOf(outgoing.usage),
  };
  // The calls of a turn that was cut off may be half written, so none of them may run.
  if (ending !== 'stop') return turn;
  if (native !== undefined) {
    const prefix = reply.isBoundToPrefix ? prefixDigest(sent) : undefined;
    message.native = { origin: outgoing.candidate.origin, value: outgoing.masked(native), prefix };
  }
  if (calls.length === 0) {
    warnOfLostAnswer(reply, outgoing);
    return turn;
  }
  const ids = new Set<string>();
  message.tool_calls = calls.map((call) => {
    const id = call.id && !ids.has(call.id) ? call.id : digestOf(randomUUID());
    ids.add(id);
    return outgoing.masked({
      tool_call_id: id,
      tool_name: names.fromWire(call.name),
      arguments: argumentNames.fromWire(call.name, parseArguments(call.arguments)),
    });
  });
  return { ...turn, finish_reason: 'tool_calls' };
}
