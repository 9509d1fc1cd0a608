import { type UiChat, uiChatSchema } from '@gearbox/contracts';
import { Engine } from '@gearbox/runs';
import { Controller, Param, Req, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { ApiRequest } from '../http/request';
import { Input, Route } from '../http/route';
import { AnswerStream } from '../runs/answer-stream';
import { chatPlanner } from './chat-planner';
import { UiMessageStream } from './ui-message-stream';

@Controller('v1')
export class ChatController {
  constructor(
    private readonly engine: Engine,
    private readonly answers: AnswerStream,
  ) {}

  @Route('POST', 'apps/:name/chat', {
    access: 'ask',
    takesUserToken: true,
    summary: "Chat with an app in the protocol of the AI SDK's useChat",
    headers: ['Idempotency-Key'],
    body: uiChatSchema,
  })
  chat(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('name') app: string,
    @Input() body: UiChat,
  ): Promise<void> {
    const planner = chatPlanner(this.engine, request.caller, app, body);
    reply.header('x-vercel-ai-ui-message-stream', 'v1');
    // A public key's visitors would share their idempotency keys.
    const isIdempotent = request.caller.role !== 'public' || request.caller.token !== undefined;
    return this.answers.send(request, reply, planner, new UiMessageStream(), { isForUser: true, isIdempotent });
  }
}
