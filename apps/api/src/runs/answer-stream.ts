import type { Run, RunError } from '@gearbox/contracts';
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
  content(text: string, runId: string): string;
  thinking(text: string, runId: string): string;
  /** `run` is absent when the answer broke off before its run ended. */
  end(runId: string, error: RunError | undefined, run?: Run): string;
}

const answerNodesOf = (plan: RunPlan | undefined): string[] =>
  plan?.graph ? compileGraph(plan.graph).answer : [(plan?.root.input as { name?: string } | undefined)?.name ?? ''];

/** Streams a run's answer to a client that can neither take text back nor resume. Hanging up cancels the run. */
@Injectable()
export class AnswerStream {
  constructor(
    private readonly runs: Runs,
    private readonly responder: RunResponder,
    private readonly streams: SseStreams,
  ) {}

  async send(request: ApiRequest, reply: FastifyReply, planner: Planner, face: AnswerFrames): Promise<void> {
    const { caller } = request;
    const { id, plan, reader } = await this.runs.startStreaming(caller, planner, {
      ...this.responder.originOf(request, reply),
      idempotency: undefined,
    });
    const filter = new AnswerFilter(answerNodesOf(plan));
    const hasEnded = await this.streams.pipe(caller, reader, reply.header('gearbox-run-id', id), (events) => {
      let frames = '';
      for (const piece of events.flatMap((event) => filter.push(event))) {
        if ('content' in piece) frames += face.content(piece.content, id);
        else if ('thinking' in piece) frames += face.thinking(piece.thinking, id);
        else if ('isTakenBack' in piece) return { frames: frames + face.end(id, TAKEN_BACK), isLast: true };
        else
          frames += face.end(
            id,
            piece.run.error ??
              (piece.run.status === 'cancelled'
                ? { code: 'cancelled', message: 'The run was cancelled.', node: null }
                : undefined),
            piece.run,
          );
      }
      return { frames };
    });
    // It may have ended by itself meanwhile.
    if (!hasEnded) await this.runs.cancel(caller, id).catch(() => {});
  }
}
