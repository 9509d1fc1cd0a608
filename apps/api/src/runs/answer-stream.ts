import type { Json, Run, RunError, RunEventData } from '@gearbox/contracts';
import { compileGraph } from '@gearbox/graph';
import { AnswerFilter, type Planner, type RunPlan, Runs } from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { ApiRequest } from '../http/request';
import { SseStreams } from '../http/sse';
import { RunResponder } from './run-responder';

const TAKEN_BACK: RunError = {
  code: 'model_failed',
  message: 'The answer broke off after part of it had been sent. Ask again.',
  node: null,
};

/** How one append-only face writes its SSE frames. */
export interface AnswerFrames {
  /** For an answer node whose output holds its text, rather than being it. */
  readonly textOf?: (output: Json) => string;
  content(text: string, runId: string): string;
  thinking(text: string, runId: string): string;
  /** `run` is absent when the answer broke off before its run ended. */
  end(runId: string, error: RunError | undefined, run?: Run): string;
}

/** Why a run that has ended gave no answer. */
export const failureOf = ({ status, error }: Run): RunError | undefined =>
  error ?? (status === 'cancelled' ? { code: 'cancelled', message: 'The run was cancelled.', node: null } : undefined);

const answerNodesOf = (plan: RunPlan | undefined): string[] =>
  plan?.graph ? compileGraph(plan.graph).answer : [(plan?.root.input as { name?: string } | undefined)?.name ?? ''];

/** Gives a run's answer to a client that can neither take text back nor resume. Hanging up cancels the run. */
@Injectable()
export class AnswerStream {
  constructor(
    private readonly runs: Runs,
    private readonly responder: RunResponder,
    private readonly streams: SseStreams,
  ) {}

  async send(request: ApiRequest, reply: FastifyReply, planner: Planner, face: AnswerFrames): Promise<void> {
    const { caller } = request;
    const { id, plan, reader } = await this.start(request, reply, planner);
    const filter = new AnswerFilter(answerNodesOf(plan), face.textOf);
    const hasEnded = await this.streams.pipe(caller, reader, reply, (events) => {
      let frames = '';
      for (const piece of events.flatMap((event) => filter.push(event))) {
        if ('content' in piece) frames += face.content(piece.content, id);
        else if ('thinking' in piece) frames += face.thinking(piece.thinking, id);
        else if ('isTakenBack' in piece) return { frames: frames + face.end(id, TAKEN_BACK), isLast: true };
        else frames += face.end(id, failureOf(piece.run), piece.run);
      }
      return { frames };
    });
    if (!hasEnded) await this.abandon(request, id);
  }

  /** The run once it has ended, with the text that a stream would have carried and its thinking. Nothing if the client has hung up. */
  async wait(
    request: ApiRequest,
    reply: FastifyReply,
    planner: Planner,
    { textOf }: Pick<AnswerFrames, 'textOf'>,
  ): Promise<{ run: Run; text: string; thinking: string } | undefined> {
    const { id, plan, reader } = await this.start(request, reply, planner);
    const filter = new AnswerFilter(answerNodesOf(plan), textOf, true);
    let answer = '';
    reply.raw.on('close', () => reader.close());
    if (reply.raw.destroyed) reader.close();
    const thoughts = new Map<string, string>();
    try {
      for (let events = await reader.next(); events.length > 0; events = await reader.next()) {
        for (const event of events) {
          const { name, json, run } = event;
          for (const piece of filter.push(event)) if ('content' in piece) answer += piece.content;
          if (run) return { run, text: answer, thinking: [...thoughts.values()].join('') };
          if (name !== 'step.thinking' && name !== 'step.reset') continue;
          const { node, text } = JSON.parse(json) as RunEventData['step.thinking'];
          thoughts.set(node, name === 'step.reset' ? '' : (thoughts.get(node) ?? '') + text);
        }
      }
    } finally {
      reader.close();
    }
    reply.hijack().raw.destroy();
    await this.abandon(request, id);
    return undefined;
  }

  private async start(request: ApiRequest, reply: FastifyReply, planner: Planner): ReturnType<Runs['startStreaming']> {
    const origin = { ...this.responder.originOf(request, reply), idempotency: undefined };
    const started = await this.runs.startStreaming(request.caller, planner, origin);
    reply.header('gearbox-run-id', started.id);
    return started;
  }

  private async abandon({ caller }: ApiRequest, id: string): Promise<void> {
    // It may have ended by itself meanwhile.
    await this.runs.cancel(caller, id).catch(() => {});
  }
}
