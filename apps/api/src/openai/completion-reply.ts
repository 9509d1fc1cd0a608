import { asText, type ChatTurn, type Json, type Run } from '@gearbox/contracts';
import { openAiErrorOf } from '../http/problem.filter';
import type { AnswerFrames } from '../runs/answer-stream';
import { APP_PREFIX } from './app-request';
import type { CompletionRequest } from './completion-request';
import { callIdsOf } from './signed-turns';

const event = (data: object): string => `data: ${JSON.stringify(data)}\n\n`;
const textOfTurn = (output: Json): string => (output as unknown as ChatTurn).message.content;

function turnOf({ app, output }: Run): ChatTurn {
  if (app === null) return output as unknown as ChatTurn;
  return { message: { role: 'assistant', content: '' }, finish_reason: 'stop' };
}

function toolCallsOf({ message }: ChatTurn, runId: string): object[] | undefined {
  const ids = callIdsOf(message, runId);
  return message.tool_calls?.map((call, index) => ({
    id: ids[index],
    type: 'function',
    function: { name: call.tool_name, arguments: asText(call.arguments) },
  }));
}

function usageOf({ usage: { input_tokens, output_tokens, ...cost } }: Run): object {
  return {
    prompt_tokens: input_tokens,
    completion_tokens: output_tokens,
    total_tokens: input_tokens + output_tokens,
    ...cost,
  };
}

const citationsOf = ({ citations }: Run): object => (citations.length > 0 ? { citations } : {});

/** A run's answer in OpenAI's shapes: as chunks, or whole. */
export class CompletionReply implements AnswerFrames {
  readonly textOf: AnswerFrames['textOf'];
  private readonly created = Math.floor(Date.now() / 1000);
  private hasBegun = false;

  constructor(private readonly request: CompletionRequest) {
    this.textOf = request.model.startsWith(APP_PREFIX) ? undefined : textOfTurn;
  }

  content(content: string, runId: string): string {
    return this.chunk(runId, { content });
  }

  thinking(reasoning_content: string, runId: string): string {
    return this.chunk(runId, { reasoning_content });
  }

  end(runId: string, error: Run['error'] | undefined, run?: Run): string {
    if (error) return event({ error: openAiErrorOf(error) });
    const finished = run as Run;
    const turn = turnOf(finished);
    // Calls are sent only when the turn is whole, so a client never holds half of one from a provider that failed.
    const calls = toolCallsOf(turn, runId)?.map((call, index) => ({ index, ...call }));
    let frames = calls || !this.hasBegun ? this.chunk(runId, calls ? { tool_calls: calls } : { content: '' }) : '';
    frames += this.chunk(runId, {}, turn.finish_reason, citationsOf(finished));
    if (this.request.stream_options?.include_usage)
      frames += event({ ...this.envelope(runId, 'chat.completion.chunk'), choices: [], usage: usageOf(finished) });
    return `${frames}data: [DONE]\n\n`;
  }

  whole(run: Run, text: string, thinking: string): object {
    const turn = turnOf(run);
    const tool_calls = toolCallsOf(turn, run.id);
    const content = text || (tool_calls ? null : '');
    const message = { role: 'assistant', content, refusal: null, reasoning_content: thinking || undefined, tool_calls };
    return {
      ...this.envelope(run.id, 'chat.completion'),
      choices: [{ index: 0, message, logprobs: null, finish_reason: turn.finish_reason }],
      usage: usageOf(run),
      ...citationsOf(run),
    };
  }

  private envelope(runId: string, object: string): object {
    return { id: `chatcmpl-${runId}`, object, created: this.created, model: this.request.model };
  }

  private chunk(runId: string, fields: object, finish_reason: string | null = null, extra?: object): string {
    const delta = this.hasBegun ? fields : { role: 'assistant', ...fields };
    this.hasBegun = true;
    const choices = [{ index: 0, delta, finish_reason }];
    return event({ ...this.envelope(runId, 'chat.completion.chunk'), choices, ...extra });
  }
}
