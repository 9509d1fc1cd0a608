import {
  argumentsObjectOf,
  type ChatMessage,
  type ChatRequest,
  type ContentPart,
  type EmbeddingOptions,
  type Json,
  parseJson,
  stringifyJson,
  unwrapIntegers,
  wrapIntegers,
} from '@gearbox/contracts';
import { mapBody } from '@gearbox/platform';
import {
  type Content,
  FunctionCallingConfigMode,
  type GenerateContentConfig,
  GoogleGenAI,
  type Models,
  type Part,
  type ThinkingConfig,
  type ThinkingLevel,
} from '@google/genai';
import type { VendorRequest } from '../vendor-request';
import {
  type Adapter,
  type Ending,
  endingOf,
  mergeTurns,
  parseDataUrl,
  systemTextOf,
  thinkingBudgetOf,
  withExtraBody,
} from './adapter';
import { postForJson } from './post';
import { sdkOptions } from './sdk-options';

// Gemini refuses a past call without a signature. This is its stand-in for one that another model made.
const FOREIGN_SIGNATURE = 'skip_thought_signature_validator';
/** No event is the last by its kind: usage, and at some servers text, may follow a finish reason. */
const SILENCE_AFTER_FINISH_MS = 5000;
/** Comments, and the fields of an event that say nothing of its data. */
const IDLE_LINES = /(?<=^|[\r\n])((id|retry)?:[^\r\n]*|event: ?message)(\r\n?|\n)/g;
const NO_FINISH_REASON = 'FINISH_REASON_UNSPECIFIED';
const FILTERS = ['SAFETY', 'RECITATION', 'BLOCKLIST', 'PROHIBITED_CONTENT', 'SPII', 'IMAGE_SAFETY'];
const ENDINGS: Record<string, Ending> = {
  STOP: 'stop',
  MAX_TOKENS: 'length',
  CONTINUATION: 'length',
  ...Object.fromEntries(FILTERS.map((reason) => [reason, 'content_filter'])),
};
const CALLING_MODES = {
  auto: FunctionCallingConfigMode.AUTO,
  none: FunctionCallingConfigMode.NONE,
  required: FunctionCallingConfigMode.ANY,
};
const TASK_TYPES = { query: 'RETRIEVAL_QUERY', document: 'RETRIEVAL_DOCUMENT' };
const THINKING_LEVELS: Record<string, string> = { none: 'MINIMAL', xhigh: 'HIGH', max: 'HIGH' };

const textParts = (text: string): Part[] => (text ? [{ text }] : []);

function userParts(part: ContentPart): Part[] {
  if (part.type === 'text') return textParts(part.text);
  const inline = parseDataUrl(part.url);
  if (inline) return [{ inlineData: { mimeType: inline.mediaType, data: inline.base64 } }];
  const format = /\.(png|webp|heic|heif)(\?|$)/i.exec(part.url)?.[1]?.toLowerCase() ?? 'jpeg';
  return [{ fileData: { fileUri: part.url, mimeType: `image/${format}` } }];
}

function contentsOf(messages: ChatMessage[]): Content[] {
  // A result carries an id only if Gemini gave its call one.
  const geminiIds = new Set<string | undefined>();
  const partsOf = (message: ChatMessage): Part[] => {
    switch (message.role) {
      case 'system':
        return [];
      case 'user':
        return typeof message.content === 'string' ? textParts(message.content) : message.content.flatMap(userParts);
      case 'tool': {
        const { tool_call_id: id, tool_name: name, content, is_error } = message;
        const response = is_error ? { error: content } : { output: content };
        return [{ functionResponse: { id: geminiIds.has(id) ? id : undefined, name, response } }];
      }
      case 'assistant': {
        const native = message.native?.value as Part[] | undefined;
        for (const part of native ?? []) geminiIds.add(part.functionCall?.id);
        const calls = (message.tool_calls ?? []).map((call, index) => ({
          functionCall: { name: call.tool_name, args: argumentsObjectOf(call) },
          thoughtSignature: index === 0 ? FOREIGN_SIGNATURE : undefined,
        }));
        return native ?? [...textParts(message.content), ...calls];
      }
    }
  };
  const turns = mergeTurns(
    messages.map((message) => [message.role === 'assistant' ? 'model' : 'user', partsOf(message)]),
  );
  return turns.map(([role, parts]) => ({ role, parts }));
}

function thinkingOf({ reasoning_effort: effort }: ChatRequest, { fields, candidate }: VendorRequest): ThinkingConfig {
  const { generationConfig } = (candidate.model.extra_body ?? {}) as {
    generationConfig?: { thinkingConfig?: ThinkingConfig };
  };
  // Without its thoughts, a model that is thinking cannot be told from one that is down.
  const includeThoughts =
    generationConfig?.thinkingConfig?.includeThoughts ?? (fields.allows('include_thoughts') || undefined);
  if (!effort) return { includeThoughts };
  // Newer models take a level, and older ones a budget.
  const thinkingLevel = (
    Object.hasOwn(THINKING_LEVELS, effort) ? THINKING_LEVELS[effort] : effort.toUpperCase()
  ) as ThinkingLevel;
  if (fields.allows('thinking_level', thinkingLevel)) return { includeThoughts, thinkingLevel };
  return { includeThoughts, thinkingBudget: thinkingBudgetOf(effort) };
}

function configOf(request: ChatRequest, outgoing: VendorRequest): GenerateContentConfig {
  const { tools, tool_choice: choice, output_schema: schema } = request;
  const functionDeclarations = tools?.map(({ name, description, input_schema }) => ({
    name,
    description,
    parametersJsonSchema: input_schema,
  }));
  const thinking = thinkingOf(request, outgoing);
  const functionCallingConfig =
    typeof choice === 'object'
      ? { mode: FunctionCallingConfigMode.ANY, allowedFunctionNames: [choice.name] }
      : choice && { mode: CALLING_MODES[choice] };
  return {
    systemInstruction: systemTextOf(request.messages),
    maxOutputTokens: outgoing.outputCap,
    thinkingConfig: Object.values(thinking).some((value) => value !== undefined) ? thinking : undefined,
    temperature: request.temperature,
    topP: request.top_p,
    stopSequences: request.stop,
    seed: request.seed,
    presencePenalty: request.presence_penalty,
    frequencyPenalty: request.frequency_penalty,
    tools: functionDeclarations && [{ functionDeclarations }],
    toolConfig: functionCallingConfig && { functionCallingConfig },
    responseMimeType: schema && 'application/json',
    responseJsonSchema: schema,
    // Or the SDK sends further billed requests that no budget has reserved.
    automaticContinuation: false,
  };
}

/** Adds a streamed part to the turn as it will be replayed: signed parts as they are, runs of plain text as one. */
function keep(parts: Part[], part: Part): void {
  const isPlain = ({ text, thoughtSignature }: Part): boolean => text !== undefined && !thoughtSignature;
  const last = parts.at(-1);
  if (!isPlain(part)) parts.push(part);
  else if (part.thought || !part.text) return;
  else if (last && isPlain(last)) last.text += part.text;
  else parts.push({ text: part.text });
}

/** The SDK passes over an event that does not begin with its data. `send` gives whole lines. */
function withoutIdleLines(send: typeof fetch): typeof fetch {
  return async (url, init) => {
    const response = await send(url, init);
    const chunk = (lines: Uint8Array): Buffer => Buffer.from(Buffer.from(lines).toString().replace(IDLE_LINES, ''));
    return new Response(response.body && mapBody(response.body.getReader(), { chunk, end: () => undefined }), response);
  };
}

function geminiModels(outgoing: VendorRequest): Models {
  const { apiKey, baseURL, fetch: send } = sdkOptions(outgoing);
  // The SDK's own `extraBody` would win over the call's settings, a budget's cap among them.
  const sendWithExtras: typeof fetch = (url, init) =>
    send(url, {
      ...init,
      body: stringifyJson(withExtraBody(parseJson(init?.body as string) as object, outgoing.candidate)),
    });
  const httpOptions = {
    baseUrl: baseURL,
    fetch: withoutIdleLines(outgoing.candidate.model.extra_body ? sendWithExtras : send),
  };
  return new GoogleGenAI({ apiKey, vertexai: false, httpOptions }).models;
}

async function embed(
  texts: string[],
  { purpose, dimensions }: EmbeddingOptions,
  outgoing: VendorRequest,
): Promise<unknown[]> {
  const { candidate, fields } = outgoing;
  const model = candidate.id.startsWith('models/') ? candidate.id : `models/${candidate.id}`;
  const taskType =
    purpose && !candidate.model.extra_body?.taskType && fields.allows('task_type') ? TASK_TYPES[purpose] : undefined;
  // Settings belong to each text's own request, not to the batch.
  const requests = texts.map((text) =>
    withExtraBody({ model, content: { parts: [{ text }] }, taskType, outputDimensionality: dimensions }, candidate),
  );
  const route = `/v1beta/${encodeURI(model)}:batchEmbedContents`;
  const { embeddings = [] } = await postForJson<{ embeddings?: { values?: unknown }[] }>(outgoing, route, { requests });
  return embeddings.map(({ values }) => values);
}

export const gemini: Adapter = {
  embed,
  // Before Gemini 3, a response schema and tools cannot be sent together.
  takesSchema: (_, { tools }) => !tools,

  async stream(request, outgoing) {
    const call = {
      model: outgoing.candidate.id,
      contents: contentsOf(request.messages),
      config: configOf(request, outgoing),
    };
    const parts: Part[] = [];
    let finishReason: string | undefined;
    let writesAfterFinish = false;
    for await (const chunk of await geminiModels(outgoing).generateContentStream(wrapIntegers(call))) {
      const { candidates, usageMetadata: usage, promptFeedback } = unwrapIntegers(chunk);
      const output = (usage?.candidatesTokenCount ?? 0) + (usage?.thoughtsTokenCount ?? 0);
      outgoing.reportUsage({
        input: usage?.promptTokenCount,
        output,
        cachedInput: usage?.cachedContentTokenCount,
        reasoning: usage?.thoughtsTokenCount,
      });
      for (const part of candidates?.[0]?.content?.parts ?? []) {
        if (part.functionCall) outgoing.addToolText(stringifyJson(part.functionCall));
        else if (part.thought) outgoing.addThinking(part.text ?? '');
        else outgoing.addText(part.text ?? '');
        keep(parts, part);
        if (finishReason && (part.text || part.functionCall)) writesAfterFinish = true;
      }
      finishReason = promptFeedback?.blockReason ? 'SAFETY' : (candidates?.[0]?.finishReason ?? finishReason);
      // Some servers say STOP with every piece, or while the model still thinks. Their silence is only a pause.
      const isEarly = writesAfterFinish || (finishReason === 'STOP' && parts.length === 0);
      if (isEarly) outgoing.sdkBody?.keepOpen();
      else if (finishReason && finishReason !== NO_FINISH_REASON) outgoing.sdkBody?.closeIn(SILENCE_AFTER_FINISH_MS);
    }
    if (outgoing.sdkBody?.wasLeftOpen && finishReason === 'STOP')
      outgoing.context.warn(`${outgoing.candidate.label} left its stream open, so its answer may be incomplete.`);
    const calls = parts.flatMap(({ functionCall: called }) =>
      called ? { id: called.id, name: called.name ?? '', arguments: stringifyJson(called.args ?? {}) } : [],
    );
    const needsReplay = parts.some((part) => part.thoughtSignature ?? part.functionCall);
    return { ending: endingOf(finishReason, ENDINGS), calls, native: needsReplay ? (parts as Json) : undefined };
  },
};
