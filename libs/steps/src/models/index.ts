import { assembleRequest, type ChatInput, type ChatTurn, GearboxError, type ModelJobs } from '@gearbox/contracts';
import type { StepContext, Steps } from '@gearbox/graph';
import type { ModelGateway } from '@gearbox/models';

/** An answer that is missing, or less than whole, must not pass for an ordinary one. */
function textOf({ message: { content }, finish_reason }: ChatTurn, context: StepContext): string {
  if (finish_reason === 'content_filter')
    throw new GearboxError(
      'model_failed',
      `The model or its content filter refused to answer. ${content.slice(0, 500)}`.trim(),
    );
  if (finish_reason !== 'length') return content;
  if (!content)
    throw new GearboxError(
      'model_failed',
      'The model used up its output tokens before it wrote anything. Raise max_tokens.',
    );
  context.warn('The answer was cut off at the limit on output tokens.');
  return content;
}

export function modelSteps(gateway: ModelGateway): Steps<keyof ModelJobs> {
  const chat = async (input: ChatInput, context: StepContext): Promise<ChatTurn> =>
    gateway.chat(await assembleRequest(input, (notes) => context.load(notes)), context);
  return { chat, text: async (input, context) => textOf(await chat(input, context), context) };
}
