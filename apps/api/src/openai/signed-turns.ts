import type { Caller } from '@gearbox/catalog';
import { type AssistantMessage, type ChatMessage, type ChatTurn, GearboxError } from '@gearbox/contracts';
import { Runs } from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import { isDeepStrictEqual } from 'node:util';

const SIGNED_CALL_ID = /^gb_([0-9a-f]{32})_\d+$/;
/** Vendors check the signatures of the tool loop under way; older turns can go without. */
const MOST_RESTORED_TURNS = 200;

/**
 * A vendor wants its reasoning back with the tool results, and OpenAI's protocol has no place for it. What every client
 * does send back is a call's id, so the id of such a call names the run that holds the turn.
 */
export function callIdsOf({ tool_calls: calls = [], native }: AssistantMessage, runId: string): string[] {
  return calls.map(({ tool_call_id }, index) => (native ? `gb_${runId}_${index}` : tool_call_id));
}

function runIdIn(message: ChatMessage): string | undefined {
  if (message.role !== 'assistant') return undefined;
  return SIGNED_CALL_ID.exec(message.tool_calls?.[0]?.tool_call_id ?? '')?.[1];
}

/** A turn that the client has edited is no longer the one that was signed. Many clients drop the text beside calls. */
function isUnchanged(sent: AssistantMessage, kept: AssistantMessage, runId: string): boolean {
  const ids = callIdsOf(kept, runId);
  const asShown = kept.tool_calls?.map((call, index) => ({ ...call, tool_call_id: ids[index] }));
  return isDeepStrictEqual(sent.tool_calls, asShown) && ['', kept.content.trim()].includes(sent.content.trim());
}

@Injectable()
export class SignedTurns {
  constructor(private readonly runs: Runs) {}

  /** The messages, with each signed turn as its vendor wrote it. */
  async restore(caller: Caller, messages: ChatMessage[]): Promise<ChatMessage[]> {
    const runIds = [...new Set(messages.flatMap((message) => runIdIn(message) ?? []))].slice(-MOST_RESTORED_TURNS);
    const turns = new Map(await Promise.all(runIds.map(async (id) => [id, await this.turnOf(caller, id)] as const)));
    const vendorIds = new Map<string, string>();
    return messages.map((message) => {
      if (message.role === 'tool')
        return { ...message, tool_call_id: vendorIds.get(message.tool_call_id) ?? message.tool_call_id };
      const runId = runIdIn(message) ?? '';
      const kept = turns.get(runId);
      if (!kept || !isUnchanged(message as AssistantMessage, kept, runId)) return message;
      // Once only, or a short request could repeat a long turn into a huge one.
      turns.delete(runId);
      const ids = callIdsOf(kept, runId);
      kept.tool_calls?.forEach(({ tool_call_id }, index) => vendorIds.set(ids[index] as string, tool_call_id));
      return kept;
    });
  }

  /** Nothing for a run that has expired or that the caller may not read: the turn then goes on unsigned. */
  private async turnOf(caller: Caller, runId: string): Promise<AssistantMessage | undefined> {
    try {
      const view = await this.runs.view(caller, runId);
      if (view.header.kind !== 'chat') return undefined;
      return ((await view.withoutNodes()).output as unknown as ChatTurn | null)?.message;
    } catch (error) {
      if (error instanceof GearboxError && (error.code === 'not_found' || error.code === 'forbidden')) return undefined;
      throw error;
    }
  }
}
