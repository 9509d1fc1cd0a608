import { Duration } from '@marcbachmann/cel-js/evaluator';

const NANOS_A_SECOND = 1_000_000_000n;

const nanosOf = ({ seconds, nanos }: Duration): bigint => seconds * NANOS_A_SECOND + BigInt(nanos);
const durationOf = (nanos: bigint): Duration => new Duration(nanos / NANOS_A_SECOND, Number(nanos % NANOS_A_SECOND));

/** The library's sums are a second off when a fraction is negative, and it lets no operator be registered twice. */
export function mendDurationArithmetic(): void {
  Duration.prototype.addDuration = function (this: Duration, other: Duration): Duration {
    return durationOf(nanosOf(this) + nanosOf(other));
  };
  Duration.prototype.subtractDuration = function (this: Duration, other: Duration): Duration {
    return durationOf(nanosOf(this) - nanosOf(other));
  };
}
