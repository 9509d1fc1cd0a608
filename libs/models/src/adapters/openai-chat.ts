import type { ChatAdapter } from './adapter';
import { ChatCompletionsReader } from './openai-chat-reader';
import { chatCompletionsBody } from './openai-chat-request';
import { post } from './post';

const MAX_CALL_ID_LENGTH = 40;
const MISTRAL_FAMILY = /(mis|mix|pix|magis|minis|codes|devs)tral/i;

/** Chat Completions, as OpenAI and the many compatible servers speak it. */
export const openAiChat: ChatAdapter = {
  ignores: [],
  takesCallId: (id, _, candidate) =>
    MISTRAL_FAMILY.test(candidate.id) ? /^[A-Za-z0-9]{9}$/.test(id) : id.length <= MAX_CALL_ID_LENGTH,
  takesSchema: (schema) => schema.type === 'object',

  async stream(request, attempt) {
    const reader = new ChatCompletionsReader(attempt);
    try {
      await post(attempt, '/chat/completions', chatCompletionsBody(request, attempt), reader);
    } catch (error) {
      // After the finish reason only the usage can be missing, and that is not worth paying for the answer twice.
      if (!reader.finishReason || attempt.context.signal.aborted) throw error;
    }
    return reader.reply();
  },
};
