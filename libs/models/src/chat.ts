import { type ChatRequest, type ChatTurn, PROMPT_CUTTER } from '@gearbox/contracts';
import { adapterFor } from './adapters';
import type { ModelContext } from './context';
import { mayHaveCut, promptCut } from './fitting/cut-input';
import { fitRequest } from './fitting/fit-request';
import { toTurn } from './fitting/to-turn';
import { WireNames } from './fitting/wire-names';
import { truncate } from './fitting/truncate';
import { candidatesFor } from './routing/candidates';
import { InputTooLong } from './routing/failure';
import { cheapestFirst, fitCheckFor } from './routing/needs';
import type { Router } from './routing/router';
import { InputSize } from './tokens';
import type { VendorRequest } from './vendor-request';

/** The rest is for the answer. A server whose tokenizer makes more tokens than ours is given less on the next try. */
const PARTS_OF_WINDOW = [0.7, 0.35, 0.15];

async function takeTurn(request: ChatRequest, outgoing: VendorRequest): Promise<ChatTurn> {
  const { candidate, context } = outgoing;
  const found = adapterFor(candidate.provider.protocol);
  const adapter = found instanceof Promise ? await found : found;
  const names = new WireNames(request.tools?.map(({ name }) => name));
  const { fitted, leftOut, argumentNames } = fitRequest(request, outgoing, adapter, names);
  const reply = await adapter.stream(fitted, outgoing);
  outgoing.finishText();
  if (mayHaveCut(fitted, outgoing)) {
    const cut = await promptCut(fitted, outgoing.usage?.input ?? 0, reply.fingerprint);
    if (cut && (cut.details.window || request.truncation === 'disabled')) throw cut;
    // The server kept the instructions and dropped earlier turns, which is what we would do.
    if (cut) context.warn(`${candidate.label} left out earlier turns: ${cut.message}.`);
  }
  if (leftOut.length > 0) context.warn(`${candidate.label} does not take ${leftOut.join(' or ')}, which was left out.`);
  return toTurn(reply, fitted, outgoing, names, argumentNames);
}

function route(router: Router, request: ChatRequest, context: ModelContext): Promise<ChatTurn> {
  const { model, reasoning_effort: effort } = request;
  const strategy = typeof model === 'object' && !Array.isArray(model) ? model.strategy : undefined;
  const allowed = candidatesFor(context.snapshot, 'chat', model);
  const input = InputSize.ofChat(request);
  return router.route(
    {
      name: 'chat',
      candidates: strategy === 'cost' ? cheapestFirst(allowed, request, input) : allowed,
      fastestFirst: strategy === 'latency',
      fitCheck: (learnedWindowOf) => fitCheckFor(request, input, allowed, learnedWindowOf),
      input,
      maxTokens: request.max_tokens,
      asksToThink: effort !== undefined && effort !== 'none',
      send: (outgoing) => takeTurn(request, outgoing),
      isCutOff: (turn) => turn.finish_reason === 'length',
    },
    context,
  );
}

/** One turn. Callers fit prompts to the windows in the catalog; one that only the server knew of is fitted to here. */
export async function chat(router: Router, request: ChatRequest, context: ModelContext): Promise<ChatTurn> {
  let sent = request;
  let window: number | undefined;
  for (let tries = 0; ; tries++) {
    try {
      const turn = await route(router, sent, context);
      if (window)
        context.warn(
          `The prompt was shortened, as the model's server reads only ${window} tokens. ${PROMPT_CUTTER.advice}, or give the model "context_tokens".`,
        );
      return turn;
    } catch (error) {
      if (!(error instanceof InputTooLong)) throw error;
      if (request.truncation === 'disabled') throw error.forClient();
      const part = PARTS_OF_WINDOW[tries];
      window = error.learnedWindow;
      const shorter = window && part && (await truncate(request, Math.floor(window * part)));
      if (!shorter) throw error;
      sent = shorter;
    }
  }
}
