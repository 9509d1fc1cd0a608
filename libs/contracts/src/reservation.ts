import type { ModelCall } from './chat';

export interface ReservationRequest {
  model: string;
  inputTokens: number;
  /** The cap that the call would like to send. */
  outputTokens: number;
  /** Absent for a model with no price, which a budget in dollars refuses. */
  usdPerMillion?: { input: number; output?: number };
}

export interface Reservation {
  /** The cap to send: what was asked for, or less if less is left. */
  outputTokens: number;
  /** If it is less, the budget that left no more, as the start of a sentence. */
  loweredBy?: string;
  /** Replaces the reservation by what the call really used. If it has been charged as lost already, the call's figures become 0. */
  settle(call: ModelCall): Promise<void>;
}
