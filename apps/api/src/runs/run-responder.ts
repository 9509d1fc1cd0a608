import { type Caller, maySee } from '@gearbox/catalog';
import {
  type AnswerView,
  GearboxError,
  httpStatusOf,
  isFinal,
  parseJson,
  type Run,
  stringifyJson,
  type WatchRuns,
} from '@gearbox/contracts';
import { Platform, randomHex } from '@gearbox/platform';
import {
  answerEventOf,
  type AnswerSources,
  type EventReader,
  type Planner,
  type RawEvent,
  Runs,
  type StartOptions,
} from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { createHash } from 'node:crypto';
import { type ApiRequest, single } from '../http/request';
import { RunTokens } from '../http/run-tokens';
import { Shutdown } from '../http/shutdown';
import { type Render, SseStreams } from '../http/sse';
import { type Feed, MergedEvents } from './merged-events';

const LONGEST_WAIT_SECONDS = 3600;
const TRACEPARENT = /^[0-9a-f]{2}-(?!0{32})([0-9a-f]{32})-(?!0{16})([0-9a-f]{16})-/;

function waitMsOf({ query }: ApiRequest): number {
  const seconds = Number(single(query.wait) ?? 0);
  if (!(seconds >= 0 && seconds <= LONGEST_WAIT_SECONDS))
    throw new GearboxError('invalid_request', `"wait" is a number of seconds, up to ${LONGEST_WAIT_SECONDS}.`);
  return seconds * 1000;
}

const isAtRest = ({ status }: Run): boolean => isFinal(status) || status === 'waiting';
const frameOf = ({ id, name, json }: RawEvent): string => `id: ${id}\nevent: ${name}\ndata: ${json}\n\n`;

const refusalFrame = (run_id: string, { code, message }: GearboxError): string =>
  `event: refused\ndata: ${stringifyJson({ run_id, data: { code, message } })}\n\n`;

/**
 * For a client that holds text that we cannot place, each node is reset before its story is retold.
 * @param resetNodes those that have been; absent for any other client
 */
function afterReset(event: RawEvent, resetNodes: Set<string> | undefined): RawEvent[] {
  const node = resetNodes && (parseJson(event.json) as { node?: string }).node;
  if (node === undefined || resetNodes?.has(node)) return [event];
  resetNodes?.add(node);
  return [{ id: event.id - 1, name: 'step.reset', json: stringifyJson({ node }) }, event];
}

interface StreamOptions {
  resetNodes?: Set<string>;
  /** The client gets the answer view, which tells only of their speakers. */
  sources?: AnswerSources;
  /** The run may find passages that the client may not see. */
  mayOutrank?: boolean;
}

/** The three ways to answer with a run: at once, after a wait, or as its events. */
@Injectable()
export class RunResponder {
  constructor(
    private readonly platform: Platform,
    private readonly runs: Runs,
    private readonly tokens: RunTokens,
    private readonly streams: SseStreams,
    private readonly shutdown: Shutdown,
  ) {
    shutdown.onBegin(() => runs.endWaits());
  }

  /** The trace and idempotency key of the run that a request is about to start. */
  originOf(request: ApiRequest, reply: FastifyReply): StartOptions {
    const { headers, method, routeOptions, body, url } = request;
    // An end user must not add to a trace of someone else's.
    const [, traceId, callerSpan] =
      (!request.caller.token && TRACEPARENT.exec(single(headers.traceparent) ?? '')) || [];
    const key = single(headers['idempotency-key']);
    const idempotency = key
      ? {
          key,
          fingerprint: createHash('sha256')
            .update(`${url.split('?', 1)[0]} `)
            .update(body ?? '')
            .digest('hex'),
        }
      : undefined;
    const { tracer } = this.platform;
    if (!tracer) return { traceId, parentSpan: callerSpan, idempotency };

    const span = {
      traceId: traceId ?? randomHex(32),
      id: randomHex(16),
      parentId: callerSpan ?? null,
      name: `${method} ${routeOptions.url}`,
      startedAt: Date.now(),
    };
    reply.raw.once('close', () => {
      const attributes = {
        'http.request.method': method,
        'http.route': routeOptions.url,
        'http.response.status_code': reply.raw.statusCode,
      };
      tracer.record({ ...span, kind: 'SERVER', endedAt: Date.now(), attributes });
    });
    return { traceId, parentSpan: span.id, idempotency, onId: (id) => (span.traceId = traceId ?? id) };
  }

  /** Starts a run, and answers as `POST /v1/runs` does. */
  async start(request: ApiRequest, reply: FastifyReply, planner: Planner): Promise<void> {
    const { caller } = request;
    const origin = this.originOf(request, reply);
    if (request.headers.accept?.includes('text/event-stream')) {
      const { id, reader } = await this.runs.startStreaming(caller, planner, origin);
      reply.header('gearbox-run-id', id).raw.once('close', () => reader.close());
      const sources = caller.token && (await (await this.runs.view(caller, id)).answerSources());
      return this.stream(caller, id, reader, reply, { sources });
    }
    const waitMs = waitMsOf(request);
    const run = await this.runs.start(caller, planner, origin, waitMs);
    void reply.status(waitMs > 0 && isAtRest(run) ? 200 : 202).send(await this.present(caller, run));
  }

  /** Answers with a run that exists, after `?wait=`. `status` is for one that is still at work. */
  async show(request: ApiRequest, reply: FastifyReply, id: string, status: number): Promise<void> {
    const waitMs = waitMsOf(request);
    const run = await this.runs.read(request.caller, id, waitMs);
    void reply.status(waitMs > 0 && isAtRest(run) ? 200 : status).send(await this.present(request.caller, run));
  }

  async events({ caller, headers, query, hasRunToken }: ApiRequest, reply: FastifyReply, id: string): Promise<void> {
    const view = await this.runs.view(caller, id);
    const given = single(headers['last-event-id']) || single(query.cursor) || '0';
    const isKnown = /^\d+$/.test(given) && (await this.runs.hasSent(view, Number(given)));
    if (view.state.end && given === String(view.lastEventId)) return void reply.status(204).send();
    const isForUser = caller.token !== undefined || (hasRunToken === true && view.header.user !== undefined);
    const options = {
      resetNodes: isKnown ? undefined : new Set<string>(),
      sources: isForUser ? await view.answerSources() : undefined,
      mayOutrank:
        caller.role === 'viewer' || (caller.token && !view.header.groups?.every((group) => maySee(caller, [group]))),
    };
    return this.stream(caller, id, await this.runs.follow(view, isKnown ? Number(given) : 0), reply, options);
  }

  /** Several runs' events on one connection, of which a browser has only six. A run that is refused ends alone. */
  async eventsOfMany({ caller }: ApiRequest, reply: FastifyReply, cursors: WatchRuns['runs']): Promise<void> {
    const feeds: Feed[] = [];
    let refusals = '';
    const opened = await Promise.allSettled(
      Object.entries(cursors).map(async ([id, cursor]) => {
        try {
          feeds.push(await this.feedOf(caller, id, Number(cursor)));
        } catch (error) {
          if (!(error instanceof GearboxError) || httpStatusOf(error.code) >= 500) throw error;
          refusals += refusalFrame(id, error);
        }
      }),
    );
    const merged = new MergedEvents(feeds, refusals);
    const stopListening = this.shutdown.onBegin(() => merged.close());
    try {
      for (const result of opened) if (result.status === 'rejected') throw result.reason;
      await this.streams.pipe(caller, merged, reply, (taken) => ({
        frames: taken.map(({ frames }) => frames).join(''),
      }));
    } finally {
      merged.close();
      stopListening();
    }
  }

  private async feedOf(caller: Caller, id: string, cursor: number): Promise<Feed> {
    const view = await this.runs.view(caller, id);
    // An ending is always sent, as it is what tells the client to stop asking.
    const after = Math.min(cursor, view.state.end ? view.lastEventId - 1 : Infinity);
    const isKnown = await this.runs.hasSent(view, cursor);
    const reader = await this.runs.follow(view, isKnown ? after : 0);
    const resetNodes = isKnown ? undefined : new Set<string>();
    const frameOfMany = ({ id: eventId, name, json, run }: RawEvent): string =>
      `event: ${name}\ndata: {"run_id":"${id}","id":"${eventId}","data":${run ? stringifyJson(this.withEventsUrl(caller, run)) : json}}\n\n`;
    return {
      reader,
      render: async (events) => {
        if (caller.role !== 'viewer' || (await this.runs.mayStillSee(caller, id)))
          return events
            .flatMap((event) => afterReset(event, resetNodes))
            .map(frameOfMany)
            .join('');
        reader.close();
        return refusalFrame(id, new GearboxError('forbidden', 'This key may no longer see this run.'));
      },
    };
  }

  private withEventsUrl<Shown extends Run | AnswerView>(caller: Caller, shown: Shown): Shown {
    shown.events_url = this.tokens.eventsUrl(caller, shown.id);
    return shown;
  }

  private async present(caller: Caller, run: Run, isForUser = caller.token !== undefined): Promise<Run | AnswerView> {
    return this.withEventsUrl(caller, isForUser ? await this.runs.asAnswer(caller, run) : run);
  }

  private async stream(
    caller: Caller,
    id: string,
    reader: EventReader,
    reply: FastifyReply,
    { resetNodes, sources, mayOutrank }: StreamOptions,
  ): Promise<void> {
    const render = (whole: RawEvent): string => {
      const event = sources && !whole.run ? answerEventOf(whole, sources.speakers) : whole;
      return event ? afterReset(event, resetNodes).map(frameOf).join('') : '';
    };
    // The client resumes on another process.
    const stopListening = this.shutdown.onBegin(() => reader.close());
    const renderAll: Render = async (events) => {
      // A run may come upon a restricted passage at any time, and such a client's stream must end before it.
      if (mayOutrank && !(await this.runs.mayStillSee(caller, id))) return { frames: '', isLast: true };
      const last = events.at(-1);
      if (last?.run) last.json = stringifyJson(await this.present(caller, last.run, sources !== undefined));
      return { frames: events.map(render).join('') };
    };
    await this.streams.pipe(caller, reader, reply, renderAll).finally(stopListening);
  }
}
