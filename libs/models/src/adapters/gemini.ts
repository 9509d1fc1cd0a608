import type { ChatMessage, ChatRequest, ContentPart, Json } from '@gearbox/contracts';
import { type Content, FunctionCallingConfigMode, type GenerateContentConfig, type Part } from '@google/genai';
import type { Attempt } from '../attempt';
import {
  argumentsObjectOf,
  type ChatAdapter,
  type Ending,
  endingOf,
  mergeTurns,
  parseDataUrl,
  systemTextOf,
} from './adapter';
import { geminiModels } from './gemini-client';

// Gemini refuses a past call without a signature. This is its stand-in for one that another model made.
const FOREIGN_SIGNATURE = 'skip_thought_signature_validator';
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

function configOf(request: ChatRequest, { outputCap }: Attempt): GenerateContentConfig {
  const { tools, tool_choice: choice, output_schema: schema } = request;
  const functionDeclarations = tools?.map(({ input_schema, ...tool }) => ({
    ...tool,
    parametersJsonSchema: input_schema,
  }));
  const functionCallingConfig =
    typeof choice === 'object'
      ? { mode: FunctionCallingConfigMode.ANY, allowedFunctionNames: [choice.name] }
      : choice && { mode: CALLING_MODES[choice] };
  return {
    systemInstruction: systemTextOf(request.messages),
    maxOutputTokens: outputCap,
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

export const gemini: ChatAdapter = {
  ignores: ['parallel_tool_calls', 'reasoning_effort'],
  takesCallId: () => true,
  // Before Gemini 3, a response schema and tools cannot be sent together.
  takesSchema: (_, { tools }) => !tools,

  async stream(request, attempt) {
    const call = {
      model: attempt.candidate.id,
      contents: contentsOf(request.messages),
      config: configOf(request, attempt),
    };
    const parts: Part[] = [];
    let finishReason: string | undefined;
    for await (const chunk of await geminiModels(attempt).generateContentStream(call)) {
      const { candidates, usageMetadata: usage, promptFeedback } = chunk;
      const output = (usage?.candidatesTokenCount ?? 0) + (usage?.thoughtsTokenCount ?? 0);
      attempt.reportUsage(usage?.promptTokenCount, output, usage?.cachedContentTokenCount);
      for (const part of candidates?.[0]?.content?.parts ?? []) {
        if (part.functionCall) attempt.addToolText(JSON.stringify(part.functionCall));
        else if (part.thought) attempt.addThinking(part.text ?? '');
        else attempt.addText(part.text ?? '');
        keep(parts, part);
      }
      finishReason = promptFeedback?.blockReason ? 'SAFETY' : (candidates?.[0]?.finishReason ?? finishReason);
    }
    const calls = parts.flatMap(({ functionCall: called }) =>
      called ? { id: called.id, name: called.name ?? '', arguments: JSON.stringify(called.args ?? {}) } : [],
    );
    const needsReplay = parts.some((part) => part.thoughtSignature ?? part.functionCall);
    return { ending: endingOf(finishReason, ENDINGS), calls, native: needsReplay ? (parts as Json) : undefined };
  },
};
