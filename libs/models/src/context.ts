import type { ModelCall, Reservation, ReservationRequest, Snapshot } from '@gearbox/contracts';

/** The part of a step's context that a model call needs. `StepContext` says what each member means. */
export interface ModelContext {
  readonly snapshot: Snapshot;
  readonly signal: AbortSignal;
  readonly isAborted: boolean;
  readonly deadline: number;
  readonly isBatch: boolean;
  readonly idempotencyKey: string;
  readonly traceparent: string;
  readonly reserve: ((request: ReservationRequest) => Promise<Reservation>) | undefined;
  onAbort(listener: () => void): () => void;
  secret(alias: string): Promise<string>;
  spend(call: ModelCall): void;
  awaitEstimate(estimate: Promise<ModelCall>): Promise<ModelCall>;
  emitText(text: string): void;
  emitThinking(text: string): void;
  emitReset(): void;
  warn(message: string): void;
}
