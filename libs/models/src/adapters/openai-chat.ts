import type { Adapter } from './adapter';
import { ChatCompletionsReader } from './openai-chat-reader';
import { chatCompletionsBody } from './openai-chat-request';
import { openAiEmbeddings } from './openai-embeddings';
import { post } from './post';

/** Chat Completions, as OpenAI and the many compatible servers speak it. */
export const openAiChat: Adapter = {
  takesSchema: (schema) => schema.type === 'object',
  embed: openAiEmbeddings,

  async stream(request, outgoing) {
    const reader = new ChatCompletionsReader(outgoing);
    try {
      await post(outgoing, '/chat/completions', chatCompletionsBody(request, outgoing), reader);
    } catch (error) {
      // After the finish reason only the usage can be missing, and that is not worth paying for the answer twice.
      if (!reader.finishReason || outgoing.stopped?.kind === 'refused' || outgoing.context.signal.aborted) throw error;
    }
    return reader.reply();
  },
};
