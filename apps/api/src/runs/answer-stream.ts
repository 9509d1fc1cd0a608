import type { Caller } from '@gearbox/catalog';
import {
  type AnswerView,
  type Graph,
  type GraphNode,
  type Json,
  parseJson,
  type Run,
  type RunError,
  type RunEventData,
  stringifyJson,
} from '@gearbox/contracts';
import {
  AnswerFilter,
  type AnswerFilterOptions,
  answerNodesOf,
  type Planner,
  type RawEvent,
  type RunPlan,
  Runs,
  type RunView,
} from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { ApiRequest } from '../http/request';
import { type EventSource, SseStreams } from '../http/sse';
import { RunResponder } from './run-responder';

/** Less than clients and proxies wait for a response to begin. */
const HOLD_HEADERS_MS = 10_000;

const TAKEN_BACK: RunError = {
  code: 'model_failed',
  message: 'The answer broke off after part of it had been sent. Ask again.',
  node: null,
};

const WAITS_FOR_APPROVAL = 'This is waiting for approval, and goes on by itself once that is decided.';
const WAITS_FOR_SIGNAL = 'This is waiting for another system, and goes on by itself once that has answered.';

/** How one append-only face writes its SSE frames. */
export interface AnswerFrames {
  content(text: string, runId: string): string;
  thinking(text: string, runId: string): string;
  /** `run` has ended or waits. It is absent when the answer broke off before that. */
  end(runId: string, error: RunError | undefined, run?: Run): string;
}

/** Why a run that has ended gave no answer. */
export const failureOf = ({ status, error }: Run): RunError | undefined =>
  error ?? (status === 'cancelled' ? { code: 'cancelled', message: 'The run was cancelled.', node: null } : undefined);

export interface AnswerOptions {
  /** For an answer node whose output holds its text, rather than being it. */
  textOf?: (output: Json) => string;
  /** A repeated `Idempotency-Key` gets the first request's answer. */
  isIdempotent?: boolean;
  /** The client gets the answer view whatever its key. A public key and a user's token always do. */
  isForUser?: boolean;
  /** Throws the HTTP error for a streamed run that fails before its first word. */
  onEarlyFailure?: (failure: RunError) => never;
}

export interface WholeAnswer {
  run: Run;
  /** What a stream would have carried. */
  text: string;
  thinking: string;
}

interface Started {
  id: string;
  reader: EventSource;
  filter: AnswerFilter;
  /** For when the client has hung up. */
  abandon(): Promise<void>;
}

/** The nodes whose text a face sends, by their paths. The one step of a run that is no graph has no node. */
type Speakers = Map<string, GraphNode | undefined>;

const speakersOf = (graph: Graph): Speakers => new Map(answerNodesOf(graph).map((node) => [node.id, node]));

const plannedSpeakers = ({ graph, root }: RunPlan): Speakers =>
  graph ? speakersOf(graph) : new Map([[(root.input as { name: string }).name, undefined]]);

async function speakersIn(view: RunView): Promise<Speakers> {
  const graph = await view.graph();
  return graph
    ? speakersOf(graph)
    : new Map(Object.keys((await view.whole()).nodes ?? {}).map((id) => [id, undefined]));
}

/** Agents speak as they write. JSON is of use only when it is whole and has been checked. */
const speaksLive = (node: GraphNode | undefined): boolean =>
  (node?.type === 'agent' || node?.type === 'team') && !stringifyJson(node).includes('"output_schema":');

function filterFor(speakers: Speakers, options: AnswerFilterOptions): AnswerFilter {
  const paths = [...speakers.keys()];
  return new AnswerFilter(paths, { ...options, liveNodes: paths.filter((path) => speaksLive(speakers.get(path))) });
}

/** The answer view in the shape of a run, which is what faces read. */
function asRun({ error, ...answer }: AnswerView, { stop_reason }: Run): Run {
  return {
    ...answer,
    error: error && { ...error, message: 'The question could not be answered.', node: null },
    stop_reason,
  } satisfies Partial<Run> as Run;
}

function failureIn(events: RawEvent[]): RunError | undefined {
  const run = events.at(-1)?.run;
  return run && failureOf(run);
}

/** Nothing if the reader is closed before the run has ended. */
async function readWhole(reader: EventSource, filter: AnswerFilter): Promise<WholeAnswer | undefined> {
  let answer = '';
  const thoughts = new Map<string, string>();
  try {
    for (let events = await reader.next(); events.length > 0; events = await reader.next()) {
      for (const event of events) {
        const { name, json, run } = event;
        for (const piece of filter.push(event)) if ('content' in piece) answer += piece.content;
        if (run) return { run, text: answer, thinking: [...thoughts.values()].join('') };
        if (name !== 'step.thinking' && name !== 'step.reset') continue;
        const { node, text } = parseJson(json) as RunEventData['step.thinking'];
        thoughts.set(node, name === 'step.reset' ? '' : (thoughts.get(node) ?? '') + text);
      }
    }
    return undefined;
  } finally {
    reader.close();
  }
}

/** Reads ahead to the run's first word or its end, so that a failure can still be a status. Gives all events from the start. */
async function afterFirstWord(reader: EventSource, onFailure: (failure: RunError) => never): Promise<EventSource> {
  const readAhead: Promise<RawEvent[]>[] = [];
  let timer: NodeJS.Timeout | undefined;
  const timeUp = new Promise<RawEvent[]>((resolve) => (timer = setTimeout(resolve, HOLD_HEADERS_MS, [])));
  try {
    for (let isOver = false; !isOver;) {
      const next = reader.next();
      readAhead.push(next);
      const events = await Promise.race([next, timeUp]);
      const failure = failureIn(events);
      if (failure) onFailure(failure);
      isOver =
        events.length === 0 ||
        events.some(({ name, run }) => run ?? (name === 'step.delta' || name === 'step.thinking'));
    }
  } finally {
    clearTimeout(timer);
  }
  return { next: () => readAhead.shift() ?? reader.next(), close: () => reader.close() };
}

/** Gives a run's answer to a client that can neither take text back nor resume. Hanging up cancels the run, unless it waits or sleeps long. */
@Injectable()
export class AnswerStream {
  constructor(
    private readonly runs: Runs,
    private readonly responder: RunResponder,
    private readonly streams: SseStreams,
  ) {}

  async send(
    request: ApiRequest,
    reply: FastifyReply,
    planner: Planner,
    face: AnswerFrames,
    options: AnswerOptions = {},
  ): Promise<void> {
    const started = await this.start(request, reply, planner, options);
    const { id, reader, filter } = started;
    let isWaiting = false;
    const source = options.onEarlyFailure ? await afterFirstWord(reader, options.onEarlyFailure) : reader;
    const hasEnded = await this.streams.pipe(request.caller, source, reply, (events) => {
      let frames = '';
      for (const piece of events.flatMap((event) => filter.push(event))) {
        if ('content' in piece) frames += face.content(piece.content, id);
        else if ('thinking' in piece) frames += face.thinking(piece.thinking, id);
        else if ('isTakenBack' in piece)
          return { frames: frames + face.end(id, failureIn(events) ?? TAKEN_BACK), isLast: true };
        else frames += face.end(id, failureOf(piece.run), piece.run);
      }
      isWaiting = events.at(-1)?.run?.status === 'waiting';
      return { frames, isLast: isWaiting };
    });
    if (!hasEnded && !isWaiting) await started.abandon();
  }

  /** The answer once its run has ended or waits. Nothing if the client has hung up. */
  async wait(
    request: ApiRequest,
    reply: FastifyReply,
    planner: Planner,
    options: AnswerOptions,
  ): Promise<WholeAnswer | undefined> {
    const started = await this.start(request, reply, planner, options, true);
    const answer = await readWhole(started.reader, started.filter);
    if (answer) return answer;
    reply.hijack().raw.destroy();
    await started.abandon();
    return undefined;
  }

  /** The text of an app's run that has ended. */
  async textOf(view: RunView): Promise<string> {
    const filter = filterFor(await speakersIn(view), { holdsText: true });
    return (await readWhole(await this.runs.follow(view, 0), filter))?.text ?? '';
  }

  /** No client waits the days that an approval can take, so for a face the run's story ends where it waits. */
  private async untilWaiting(
    caller: Caller,
    id: string,
    events: RawEvent[],
    shown: (run: Run) => Promise<Run>,
  ): Promise<RawEvent[]> {
    const last = events.at(-1);
    if (last?.run) return events.with(-1, { ...last, run: await shown(last.run) });
    const waiting =
      last && events.some(({ name }) => name === 'run.waiting') && (await this.runs.ifWaiting(caller, id));
    if (!waiting) return events;
    const json = stringifyJson({ text: waiting.isApproval ? WAITS_FOR_APPROVAL : WAITS_FOR_SIGNAL });
    return [...events, { id: last.id, name: 'run.waiting', json, run: await shown(waiting.run) }];
  }

  private async start(
    request: ApiRequest,
    reply: FastifyReply,
    planner: Planner,
    { isIdempotent, textOf, isForUser }: AnswerOptions,
    holdsText = false,
  ): Promise<Started> {
    const { caller } = request;
    const origin = this.responder.originOf(request, reply);
    if (!isIdempotent) origin.idempotency = undefined;
    const { id, plan, reader } = await this.runs.startStreaming(caller, planner, origin);
    reply.header('gearbox-run-id', id).raw.on('close', () => reader.close());
    if (reply.raw.destroyed) reader.close();
    const isAnswerView = isForUser === true || caller.role === 'public';
    let speakers: Speakers;
    if (isAnswerView) ({ speakers } = await (await this.runs.view(caller, id)).answerSources());
    else speakers = plan ? plannedSpeakers(plan) : await speakersIn(await this.runs.view(caller, id));
    const shown = async (run: Run): Promise<Run> =>
      isAnswerView ? asRun(await this.runs.asAnswer(caller, run), run) : run;
    return {
      id,
      reader: {
        next: async () => this.untilWaiting(caller, id, await reader.next(), shown),
        close: () => reader.close(),
      },
      filter: filterFor(speakers, { textOf, holdsText }),
      abandon: async () => {
        // A client that sent a key means to ask again. And the run may have ended by itself meanwhile.
        if (!origin.idempotency) await this.runs.abandon(caller, id).catch(() => {});
      },
    };
  }
}
