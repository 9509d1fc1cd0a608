import type { Caller } from '@gearbox/catalog';
import { parseOrRefuse, GearboxError } from '@gearbox/contracts';
import { Controller, Param, Req, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { decodeBody } from '../http/body';
import type { ApiRequest } from '../http/request';
import { Route, Who } from '../http/route';
import { AnswerStream, failureOf } from '../runs/answer-stream';
import { CompletionReply } from './completion-reply';
import { completionRequestSchema } from './completion-request';
import { CompletionsService, noSuchModel } from './completions.service';

const modelEntry = (id: string): object => ({ id, object: 'model', created: 0, owned_by: 'gearbox' });

@Controller('v1')
export class OpenAiController {
  constructor(
    private readonly completions: CompletionsService,
    private readonly answers: AnswerStream,
  ) {}

  @Route('GET', 'models', { access: 'read', speaksOpenAi: true, summary: 'List chat models and apps, as OpenAI does' })
  async list(@Who() caller: Caller): Promise<object> {
    return { object: 'list', data: (await this.completions.modelNames(caller)).map(modelEntry) };
  }

  @Route('GET', 'models/:model', { access: 'read', speaksOpenAi: true, summary: 'Read one entry of that list' })
  async read(@Who() caller: Caller, @Param('model') model: string): Promise<object> {
    if (!(await this.completions.modelNames(caller)).includes(model)) throw noSuchModel(model);
    return modelEntry(model);
  }

  @Route('POST', 'chat/completions', {
    access: 'run',
    speaksOpenAi: true,
    summary: "Ask a model or an app in OpenAI's protocol",
    body: completionRequestSchema,
  })
  async complete(@Req() request: ApiRequest, @Res() reply: FastifyReply): Promise<void> {
    // OpenAI's clients expect 400 here, not 422.
    const body = parseOrRefuse(completionRequestSchema, decodeBody(request), 'The body', 'bad_request');
    const planner = await this.completions.plannerFor(request.caller, body);
    const completion = new CompletionReply(body);
    if (body.stream) return this.answers.send(request, reply, planner, completion);

    const answer = await this.answers.wait(request, reply, planner, completion);
    if (!answer) return;
    const failure = failureOf(answer.run);
    if (!failure) return void reply.send(completion.whole(answer.run, answer.text, answer.thinking));
    // The run has had its retries. Left to itself the client would start two more, side effects included.
    reply.header('x-should-retry', 'false');
    throw new GearboxError(failure.code, failure.message);
  }
}
