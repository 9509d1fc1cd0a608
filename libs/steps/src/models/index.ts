import {
  answerOf,
  type ChatInput,
  type ChatRequest,
  type ChatTurn,
  GearboxError,
  type ModelJobs,
} from '@gearbox/contracts';
import type { StepContext, Steps } from '@gearbox/graph';
import { candidatesFor, type ModelGateway, sightOf } from '@gearbox/models';
import { isWholeRequest, type PromptFiles } from '../files/prompt-files';
import { chatWithStrictCalls } from './strict-calls';
import { tokenSteps } from './tokens';

/** A model that lists no capabilities is sent images on trust, and this is how one that cannot see answers. */
function refusedImages(error: unknown, { model, messages }: ChatRequest, { snapshot }: StepContext): boolean {
  return (
    error instanceof GearboxError &&
    error.code === 'model_failed' &&
    /image|vision|multi-?modal/i.test(error.message) &&
    messages.some(({ content }) => typeof content !== 'string') &&
    sightOf(candidatesFor(snapshot, 'chat', model)) === 'maybe'
  );
}

export function modelSteps(gateway: ModelGateway, files: PromptFiles): Steps<keyof ModelJobs> {
  async function assembleAndChat(input: ChatInput, context: StepContext): Promise<ChatTurn> {
    const request = await files.request(input, context, 'bytes');
    try {
      return await chatWithStrictCalls(gateway, request, context);
    } catch (error) {
      if (!input.files || !refusedImages(error, request, context)) throw error;
      context.warn(
        'The model refused images, and answered without them. List its "capabilities", and it gets their text.',
      );
      return chatWithStrictCalls(gateway, await files.request(input, context, 'text'), context);
    }
  }
  const chat = (input: ChatInput, context: StepContext): Promise<ChatTurn> =>
    isWholeRequest(input) ? chatWithStrictCalls(gateway, input, context) : assembleAndChat(input, context);
  return {
    ...tokenSteps(files),
    chat,
    async embed({ model, texts, ...options }, context) {
      const vectors = await gateway.embed(model, texts, context, options);
      return vectors.map(({ buffer }) => Buffer.from(buffer).toString('base64'));
    },
    async text(input, context) {
      const { text, warning } = answerOf(await chat(input, context));
      if (warning) context.warn(warning, 'max_tokens');
      return text;
    },
  };
}
