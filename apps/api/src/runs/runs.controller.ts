import type { Caller } from '@gearbox/catalog';
import {
  attemptSchema,
  type Decision,
  type DecisionRecord,
  decisionRecordSchema,
  decisionSchema,
  type Feedback,
  type FeedbackQuery,
  feedbackQuerySchema,
  feedbackSchema,
  type ListedFeedback,
  listedFeedbackSchema,
  type Page,
  type PageQuery,
  pageQuerySchema,
  type PendingApproval,
  pendingApprovalSchema,
  type ReplayRun,
  replayRunSchema,
  type RetryRun,
  retryRunSchema,
  type RunQuery,
  runQuerySchema,
  runSchema,
  runSummarySchema,
  type StartRun,
  startRunSchema,
  type StepAttempt,
  type WatchRuns,
  watchRunsSchema,
} from '@gearbox/contracts';
import {
  answerSummaryOf,
  Engine,
  graphPlanner,
  listFeedback,
  listRuns,
  readAttempts,
  replayPlanner,
  Runs,
} from '@gearbox/runs';
import { Controller, Param, Req, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { lazyPageOf } from '../http/page';
import type { ApiRequest } from '../http/request';
import { Filter, Input, listOf, Route, Who } from '../http/route';
import { RunResponder } from './run-responder';

export const waitQuery = z.object({ wait: z.number().optional() });
const stepsQuery = pageQuerySchema.extend({ node: z.string().optional() });
const eventsQuery = z.object({ token: z.string().optional(), cursor: z.string().optional() });

@Controller('v1')
export class RunsController {
  constructor(
    private readonly engine: Engine,
    private readonly runs: Runs,
    private readonly responder: RunResponder,
  ) {}

  @Route('POST', 'runs', {
    access: 'run',
    takesUserToken: true,
    summary: 'Start a run; with "Accept: text/event-stream", stream it',
    status: 202,
    headers: ['Idempotency-Key'],
    query: waitQuery,
    body: startRunSchema,
    takesYaml: true,
    response: runSchema,
  })
  start(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Input() body: StartRun): Promise<void> {
    return this.responder.start(request, reply, graphPlanner(this.engine, request.caller, body));
  }

  @Route('GET', 'runs', {
    access: 'read',
    takesUserToken: true,
    summary: 'List runs, newest first',
    query: runQuerySchema,
    response: listOf(runSummarySchema),
  })
  async list(@Who() caller: Caller, @Filter() query: RunQuery): Promise<Page<object>> {
    const page = await listRuns(this.engine.store, caller, query);
    return caller.token ? { ...page, items: page.items.map(answerSummaryOf) } : page;
  }

  @Route('GET', 'runs/:id', {
    access: 'read',
    takesUserToken: true,
    summary: 'Read a run',
    query: waitQuery,
    response: runSchema,
  })
  read(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('id') id: string): Promise<void> {
    return this.responder.show(request, reply, id, 200);
  }

  @Route('DELETE', 'runs/:id', { access: 'run', summary: 'Erase a run, even one that is under way', status: 204 })
  erase(@Who() caller: Caller, @Param('id') id: string): Promise<void> {
    return this.runs.erase(caller, id);
  }

  @Route('GET', 'runs/:id/events', {
    access: 'read',
    takesRunToken: true,
    takesUserToken: true,
    summary: "Stream a run's events, from the start or after Last-Event-ID",
    query: eventsQuery,
    headers: ['Last-Event-ID'],
  })
  events(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('id') id: string): Promise<void> {
    return this.responder.events(request, reply, id);
  }

  @Route('POST', 'runs/events', {
    access: 'read',
    summary: "Stream several runs' events on one connection",
    body: watchRunsSchema,
  })
  eventsOfMany(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Input() { runs }: WatchRuns): Promise<void> {
    return this.responder.eventsOfMany(request, reply, runs);
  }

  @Route('GET', 'runs/:id/steps', {
    access: 'read',
    summary: "List every attempt's exact request and response",
    query: stepsQuery,
    response: listOf(attemptSchema),
  })
  async steps(
    @Who() caller: Caller,
    @Param('id') id: string,
    @Filter() query: z.infer<typeof stepsQuery>,
  ): Promise<Page<StepAttempt>> {
    return lazyPageOf(await readAttempts(await this.runs.contents(caller, id, query.node), query.node), query);
  }

  @Route('POST', 'runs/:id/cancel', {
    access: 'run',
    takesUserToken: true,
    summary: 'Stop a run',
    query: waitQuery,
    response: runSchema,
  })
  async cancel(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('id') id: string): Promise<void> {
    await this.runs.cancel(request.caller, id);
    return this.responder.show(request, reply, id, 200);
  }

  @Route('POST', 'runs/:id/retry', {
    access: 'run',
    summary: 'Resume a failed run',
    status: 202,
    query: waitQuery,
    body: retryRunSchema,
    response: runSchema,
  })
  async retry(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('id') id: string,
    @Input() body: RetryRun,
  ): Promise<void> {
    await this.runs.retry(request.caller, id, body);
    return this.responder.show(request, reply, id, 202);
  }

  @Route('POST', 'runs/:id/webhook', {
    access: 'run',
    summary: "Send the run's latest webhook again",
    status: 202,
    response: runSchema,
  })
  async resendWebhook(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('id') id: string): Promise<void> {
    await this.runs.resendWebhook(request.caller, id);
    return this.responder.show(request, reply, id, 202);
  }

  @Route('POST', 'runs/:id/replay', {
    access: 'configure',
    summary: 'Run a recorded run again, with no side effects',
    status: 202,
    headers: ['Idempotency-Key'],
    query: waitQuery,
    body: replayRunSchema,
    response: runSchema,
  })
  async replay(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('id') id: string,
    @Input() body: ReplayRun,
  ): Promise<void> {
    const { caller } = request;
    return this.responder.start(
      request,
      reply,
      await replayPlanner(this.engine, caller, await this.runs.contents(caller, id), body),
    );
  }

  @Route('POST', 'runs/:id/feedback', {
    access: 'run',
    takesUserToken: true,
    summary: 'Score a run',
    body: feedbackSchema,
    response: feedbackSchema,
  })
  async feedback(@Who() caller: Caller, @Param('id') id: string, @Input() body: Feedback): Promise<Feedback> {
    await this.runs.giveFeedback(caller, id, body);
    return body;
  }

  @Route('GET', 'feedback', {
    access: 'read',
    summary: 'List scores and comments, newest run first',
    query: feedbackQuerySchema,
    response: listOf(listedFeedbackSchema),
  })
  listFeedback(@Who() caller: Caller, @Filter() query: FeedbackQuery): Promise<Page<ListedFeedback>> {
    return listFeedback(this.engine.store, caller, query);
  }

  @Route('GET', 'approvals', {
    access: 'read',
    summary: 'List the approvals that wait for a decision',
    query: pageQuerySchema,
    response: listOf(pendingApprovalSchema),
  })
  approvals(@Who() caller: Caller, @Filter() query: PageQuery): Promise<Page<PendingApproval>> {
    return this.runs.approvals(caller, query);
  }

  // A node is a path, so it is all the rest of the URL.
  @Route('POST', 'runs/:id/approvals/*', {
    access: 'read',
    summary: 'Decide an approval',
    body: decisionSchema,
    response: decisionRecordSchema,
  })
  decide(
    @Req() { caller, params }: ApiRequest,
    @Param('id') id: string,
    @Input() body: Decision,
  ): Promise<DecisionRecord> {
    return this.runs.decide(caller, id, params['*'] ?? '', body);
  }
}
