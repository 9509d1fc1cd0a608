import type { ChatMessage, ChatRequest, NodeOf } from '@gearbox/contracts';
import type { Task } from '@gearbox/graph';
import { renderPrompt, renderText } from '../graph/prompt';
import type { ReadyNode } from '../graph/ready-node';
import { surelyFits } from '../memory/condense';
import { inputWindow } from '../memory/limits';
import { promptText } from '../memory/prompt';
import { answerTask } from './structured';
import { answerWithMemory } from './with-memory';

export async function llmTask(node: NodeOf<'llm'>, ready: ReadyNode): Promise<Task> {
  const { model, temperature, max_tokens, output_schema } = node;
  const { frame } = ready;
  const system = renderText(ready, 'system');
  const messages: ChatMessage[] = system ? [{ role: 'system', content: system }] : [];
  const request: ChatRequest = { model, messages, temperature, max_tokens, output_schema };
  const prompt = await renderPrompt(ready);
  const cap = inputWindow(frame.scope.snapshot, model, max_tokens);

  const answersTheUser = frame.inConversation && frame.graph.answer.includes(node.id);
  const inConversation = answersTheUser && (await frame.scope.conversation?.length()) !== 0;
  if (inConversation || !surelyFits(prompt, request, cap))
    return answerWithMemory.task({ request, prompt, cap, inConversation });
  return answerTask({ ...request, messages: [...messages, { role: 'user', content: promptText(prompt) }] });
}
