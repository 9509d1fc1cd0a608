import type { ChatMessage, ChatRequest, Json } from '@gearbox/contracts';
import { script } from '@gearbox/graph';
import { answerTask } from './structured';

const MOST_TURNS = 20;

/** An answer that follows the conversation's latest turns. */
export const answerInConversation = script<ChatRequest, Json>('in-conversation', async (request, flow) => {
  const { conversation } = flow.scope;
  const length = (await conversation?.length()) ?? 0;
  const turns = (await conversation?.turns(Math.max(0, length - MOST_TURNS), length - 1)) ?? [];
  const earlier = turns.flatMap(({ question, answer }): ChatMessage[] => [
    { role: 'user', content: question },
    { role: 'assistant', content: answer },
  ]);
  const messages = request.messages.toSpliced(-1, 0, ...earlier);
  return flow.result('answer', answerTask({ ...request, messages }), { speaks: 'final' });
});
