import type { ChatMessage, ChatRequest, NodeOf } from '@gearbox/contracts';
import type { Task } from '@gearbox/graph';
import { renderPrompt, renderText } from '../graph/prompt';
import type { ReadyNode } from '../graph/ready-node';
import { answerInConversation } from './in-conversation';
import { answerTask } from './structured';

export async function llmTask(node: NodeOf<'llm'>, ready: ReadyNode): Promise<Task> {
  const { model, temperature, max_tokens, output_schema } = node;
  const system = renderText(ready, 'system');
  const messages: ChatMessage[] = [{ role: 'user', content: await renderPrompt(ready) }];
  if (system) messages.unshift({ role: 'system', content: system });
  const request: ChatRequest = { model, messages, temperature, max_tokens, output_schema };

  const { scope, path, graph } = ready.frame;
  const answersTheUser = scope.conversation && path === '' && graph.answer.includes(node.id);
  return answersTheUser && (await scope.conversation.length()) > 0
    ? answerInConversation.task(request)
    : answerTask(request);
}
