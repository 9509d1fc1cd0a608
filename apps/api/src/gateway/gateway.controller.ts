import type { Caller } from '@gearbox/catalog';
import {
  embeddingListSchema,
  embeddingRequestSchema,
  GearboxError,
  parseOrRefuse,
  type RunError,
} from '@gearbox/contracts';
import type { Planner } from '@gearbox/runs';
import { Controller, Param, Req, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import { decodeBody } from '../http/body';
import type { ApiRequest } from '../http/request';
import { Route, Who } from '../http/route';
import { type AnswerOptions, AnswerStream, failureOf, type WholeAnswer } from '../runs/answer-stream';
import { CompletionReply } from './completions/reply';
import { fromCompletionRequest } from './completions/request';
import { completionRequestSchema } from './completions/schema';
import { EarlierAnswers } from './earlier-answers';
import { embeddingListOf } from './embeddings';
import { APP_PREFIX, type FaceReply, type FaceRequest, textOfTurn, userIn } from './face';
import { GatewayService, noSuchModel } from './gateway.service';
import { MessageReply } from './messages/reply';
import { fromMessageRequest } from './messages/request';
import { messageRequestSchema } from './messages/schema';
import { ResponseReply } from './responses/reply';
import { fromResponseRequest } from './responses/request';
import { responseRequestSchema } from './responses/schema';

/** With the fields that OpenAI's clients read, and those that Anthropic's do. */
const modelEntry = (id: string): object => ({
  id,
  object: 'model',
  created: 0,
  owned_by: 'gearbox',
  type: 'model',
  display_name: id,
  created_at: new Date(0).toISOString(),
});

// The vendors' clients expect 400 here, not 422.
const bodyOf = <Body>(request: ApiRequest, schema: z.ZodType<Body>): Body =>
  parseOrRefuse(schema, decodeBody(request), 'The body', 'bad_request');

function refuse(reply: FastifyReply, { code, message }: RunError): never {
  // The run has had its retries. Left to itself the client would start two more, side effects included.
  reply.header('x-should-retry', 'false');
  throw new GearboxError(code, message);
}

/** The vendors' own protocols, for any model behind Gearbox. */
@Controller('v1')
export class GatewayController {
  constructor(
    private readonly gateway: GatewayService,
    private readonly earlier: EarlierAnswers,
    private readonly answers: AnswerStream,
  ) {}

  @Route('GET', 'models', {
    access: 'read',
    speaks: 'openai',
    summary: 'List chat models and apps, as OpenAI and Anthropic do',
  })
  async list(@Who() caller: Caller): Promise<object> {
    return { object: 'list', data: (await this.gateway.modelNames(caller)).map(modelEntry), has_more: false };
  }

  @Route('GET', 'models/:model', { access: 'read', speaks: 'openai', summary: 'Read one entry of that list' })
  async read(@Who() caller: Caller, @Param('model') model: string): Promise<object> {
    if (!(await this.gateway.modelNames(caller)).includes(model)) throw noSuchModel(model);
    return modelEntry(model);
  }

  @Route('POST', 'chat/completions', {
    access: 'run',
    speaks: 'openai',
    summary: "Ask a model or an app in OpenAI's Chat Completions protocol",
    headers: ['Idempotency-Key'],
    body: completionRequestSchema,
  })
  complete(@Req() request: ApiRequest, @Res() reply: FastifyReply): Promise<void> {
    const body = bodyOf(request, completionRequestSchema);
    return this.chat(request, reply, fromCompletionRequest(body), new CompletionReply(body), body);
  }

  @Route('POST', 'responses', {
    access: 'run',
    speaks: 'openai',
    summary: "Ask a model or an app in OpenAI's Responses protocol",
    headers: ['Idempotency-Key'],
    body: responseRequestSchema,
  })
  async respond(@Req() request: ApiRequest, @Res() reply: FastifyReply): Promise<void> {
    const body = bodyOf(request, responseRequestSchema);
    const chat = await fromResponseRequest(body, (runId) => this.earlier.asShown(request.caller, runId));
    return this.chat(request, reply, chat, new ResponseReply(body), body);
  }

  @Route('POST', 'messages', {
    access: 'run',
    speaks: 'anthropic',
    summary: "Ask a model or an app in Anthropic's Messages protocol",
    headers: ['Idempotency-Key'],
    body: messageRequestSchema,
  })
  message(@Req() request: ApiRequest, @Res() reply: FastifyReply): Promise<void> {
    const body = bodyOf(request, messageRequestSchema);
    return this.chat(request, reply, fromMessageRequest(body), new MessageReply(body), {
      stream: body.stream,
      user: body.metadata?.user_id,
    });
  }

  @Route('POST', 'embeddings', {
    access: 'run',
    speaks: 'openai',
    summary: "Embed texts in OpenAI's protocol",
    headers: ['Idempotency-Key'],
    body: embeddingRequestSchema,
    response: embeddingListSchema,
  })
  async embed(@Req() request: ApiRequest, @Res() reply: FastifyReply): Promise<void> {
    const body = bodyOf(request, embeddingRequestSchema);
    const planner = await this.gateway.embeddingPlanner(request.caller, body);
    await this.whole(request, reply, planner, { textOf: () => '', isIdempotent: true }, ({ run }) =>
      embeddingListOf(body, run),
    );
  }

  private async chat(
    request: ApiRequest,
    reply: FastifyReply,
    chat: FaceRequest,
    form: FaceReply,
    { stream: isStreamed, user }: { stream?: boolean | null; user?: unknown },
  ): Promise<void> {
    const planner = await this.gateway.chatPlanner(request.caller, chat, userIn(user));
    const options = { textOf: chat.model.startsWith(APP_PREFIX) ? undefined : textOfTurn, isIdempotent: true };
    if (isStreamed)
      return this.answers.send(request, reply, planner, form, {
        ...options,
        onEarlyFailure: (failure) => refuse(reply, failure),
      });
    return this.whole(request, reply, planner, options, ({ run, text, thinking }) => form.whole(run, text, thinking));
  }

  private async whole(
    request: ApiRequest,
    reply: FastifyReply,
    planner: Planner,
    options: AnswerOptions,
    render: (answer: WholeAnswer) => object,
  ): Promise<void> {
    const answer = await this.answers.wait(request, reply, planner, options);
    if (!answer) return;
    const failure = failureOf(answer.run);
    if (failure) refuse(reply, failure);
    void reply.send(render(answer));
  }
}
