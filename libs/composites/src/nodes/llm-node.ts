import { type ChatMessage, type ChatRequest, type NodeOf, samplingOf } from '@gearbox/contracts';
import type { Task } from '@gearbox/graph';
import { attachedTo } from '../graph/attachments';
import { renderPrompt, renderText } from '../graph/prompt';
import type { ReadyNode } from '../graph/ready-node';
import { surelyFits } from '../memory/condense';
import { inputWindow } from '../memory/limits';
import { promptText } from '../memory/prompt';
import { answerTask } from '../llm/structured';
import { answerWithMemory } from '../llm/with-memory';
import type { NodeType } from './node-type';

async function llmTask(node: NodeOf<'llm'>, ready: ReadyNode): Promise<Task> {
  const { model, max_tokens, output_schema } = node;
  const { frame } = ready;
  const system = renderText(ready, 'system');
  const messages: ChatMessage[] = system ? [{ role: 'system', content: system }] : [];
  const request: ChatRequest = Object.assign({ model, messages }, samplingOf(node), { output_schema });
  const prompt = await renderPrompt(ready);
  const cap = inputWindow(frame.scope.snapshot, model, max_tokens);

  const { history: latestTurns } = node;
  const talks =
    frame.talksWithUser && (latestTurns === undefined ? frame.graph.responders.includes(node.id) : latestTurns > 0);
  const follows = talks && frame.inConversation;
  const attached = attachedTo(ready, prompt, talks);
  const recall = follows && (await frame.scope.conversation?.length()) !== 0 ? { latestTurns } : undefined;
  // Its task may need every word, as a translation does, so it is sent all that fits.
  if (recall || attached || !surelyFits(prompt, request, cap, cap))
    return answerWithMemory.task({ request, prompt, cap, dataTokens: cap, recall, attached });
  messages.push({ role: 'user', content: promptText(prompt) });
  return answerTask(request);
}

export const llmNode: NodeType<'llm'> = {
  check({ model, output_schema }, checker) {
    checker.model(model);
    checker.schema(output_schema);
  },
  task: llmTask,
  outputSchema: ({ output_schema }) => output_schema,
  // To its author it is one call, even when history or a repair adds steps.
  timeout: (ms) => ({ stepTimeoutMs: ms }),
};
