import type { ModelCall, Snapshot } from '@gearbox/contracts';

export interface Reservation {
  outputTokens: number;
  loweredBy?: string;
  settle(call: ModelCall): Promise<void>;
}

/** The part of a step's context that a model call needs. `StepContext` says what each member means. */
export interface ModelContext {
  readonly snapshot: Snapshot;
  readonly signal: AbortSignal;
  readonly isAborted: boolean;
  readonly deadline: number;
  readonly isBatch: boolean;
  readonly idempotencyKey: string;
  readonly traceparent: string;
  readonly reserve:
    | ((request: {
        model: string;
        inputTokens: number;
        outputTokens: number;
        usdPerMillion?: { input: number; output?: number };
      }) => Promise<Reservation>)
    | undefined;
  onAbort(listener: () => void): () => void;
  secret(alias: string): Promise<string>;
  spend(call: ModelCall): void;
  awaitEstimate(estimate: Promise<ModelCall>): Promise<ModelCall>;
  emitText(text: string): void;
  emitThinking(text: string): void;
  emitReset(): void;
  warn(message: string): void;
}
