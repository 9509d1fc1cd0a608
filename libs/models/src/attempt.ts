import type { ModelCall } from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import type { ModelContext } from './context';
import type { Candidate } from './routing/candidates';
import { costOf, countTokens, type InputSize, type TokenUsage } from './tokens';
import { asVendorError, VendorError } from './vendor-error';

const FIRST_BYTE_SECONDS = 8;
const STALL_MS = 60_000;
const MAX_RESPONSE_BYTES = 128 * 1024 * 1024;
const MAX_ERROR_CHARACTERS = 500;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** One request to one vendor. The adapter reports to it what arrives; it keeps the time and the bill. */
export class Attempt {
  text = '';
  thinking = '';
  /** Output that is neither text nor thinking, kept for estimates. */
  toolText = '';
  /** Set by the transport once the vendor has the request, and cleared if it turns the request down. */
  isBillable = false;
  /** Set by the transport: closes the connection. */
  hangUp?: (reason: VendorError) => void;
  /** Why the attempt was ended from our side. SDKs hide that behind errors of their own. */
  stopped?: VendorError;
  readonly startedAt = Date.now();
  private firstOutputAt?: number;
  private usage?: TokenUsage;
  private receivedBytes = 0;
  private timer?: NodeJS.Timeout;

  constructor(
    readonly candidate: Candidate,
    readonly key: string | undefined,
    /** The most output tokens to ask for. */
    readonly outputCap: number | undefined,
    readonly context: ModelContext,
    readonly outbound: Outbound,
  ) {}

  /** The wait for the first output, which unlike the whole duration does not depend on the answer's length. */
  get latencyMs(): number {
    return (this.firstOutputAt ?? Date.now()) - this.startedAt;
  }

  addText(text: string): void {
    if (!text || this.stopped) return;
    this.firstOutputAt ??= Date.now();
    this.text += text;
    this.context.emitText(text);
  }

  addThinking(text: string): void {
    if (!text || this.stopped) return;
    this.firstOutputAt ??= Date.now();
    this.thinking += text;
    this.context.emitThinking(text);
  }

  addToolText(text: string): void {
    this.firstOutputAt ??= Date.now();
    this.toolText += text;
  }

  /** Later reports replace earlier ones. Zeros and nonsense count as no report, or they would get round a budget. */
  reportUsage(input: unknown, output: unknown, cachedInput?: unknown): void {
    if (!isCount(input) || !isCount(output) || input + output === 0) return;
    this.usage = { input, output, cachedInput: isCount(cachedInput) ? Math.min(cachedInput, input) : 0 };
  }

  received(bytes: number): void {
    this.receivedBytes += bytes;
    if (this.receivedBytes > MAX_RESPONSE_BYTES) this.stop(new VendorError('refused', 'the response is over 128 MB'));
  }

  stop(reason: VendorError): void {
    this.stopped ??= reason;
    this.hangUp?.(this.stopped);
  }

  /** @param isReplaceable another candidate is waiting, so silence ends this attempt */
  async run<Result>(send: (attempt: Attempt) => Promise<Result>, isReplaceable: boolean): Promise<Result> {
    const { signal } = this.context;
    const cancel = (): void => this.stop(new VendorError('passing', 'cancelled'));
    if (signal.aborted) cancel();
    signal.addEventListener('abort', cancel);
    if (isReplaceable) this.watchFirstByte();
    try {
      return await send(this);
    } catch (thrown) {
      const { kind, message, retryAfterMs } = this.stopped ?? asVendorError(thrown);
      throw new VendorError(kind, this.withoutKey(message).slice(0, MAX_ERROR_CHARACTERS), retryAfterMs);
    } finally {
      clearTimeout(this.timer);
      signal.removeEventListener('abort', cancel);
    }
  }

  /** What the attempt cost: the vendor's own figures if it finished and gave them, else an estimate. */
  async bill(operation: ModelCall['operation'], input: InputSize, failure?: VendorError): Promise<ModelCall> {
    const duration = Date.now() - this.startedAt;
    const isEstimated = this.isBillable && (!this.usage || failure !== undefined);
    const usage = isEstimated ? await this.estimate(input) : (this.usage ?? { input: 0, output: 0 });
    const { provider, model } = this.candidate;
    const call: ModelCall = {
      provider: provider.name,
      protocol: provider.protocol,
      model: model.name,
      operation,
      started_at: this.startedAt,
      duration_ms: duration,
      input_tokens: usage.input,
      output_tokens: usage.output,
      cost_usd: costOf(model, usage),
    };
    if (usage.cachedInput) call.cached_input_tokens = usage.cachedInput;
    if (isEstimated) call.estimated = true;
    if (failure) call.error = failure.message;
    return call;
  }

  private async estimate(input: InputSize): Promise<TokenUsage> {
    const received = await countTokens([this.thinking + this.text + this.toolText]);
    return {
      input: this.usage?.input ?? (await input.count()),
      output: Math.max(this.usage?.output ?? 0, Math.min(received, this.outputCap ?? Infinity)),
      cachedInput: this.usage?.cachedInput,
    };
  }

  // Masked before the message is shortened: half a key would slip past the engine's own masking.
  private withoutKey(message: string): string {
    return this.key ? message.replaceAll(this.key, '***').replaceAll(encodeURIComponent(this.key), '***') : message;
  }

  private watchFirstByte(): void {
    const seconds = this.candidate.provider.first_byte_seconds ?? FIRST_BYTE_SECONDS;
    this.timer = setTimeout(() => {
      if (this.receivedBytes > 0) this.watchStall(this.receivedBytes);
      else this.stop(new VendorError('passing', `no first byte within ${seconds} s`));
    }, seconds * 1000);
  }

  // A model may reason in silence for minutes, so silence counts only once it has begun to write.
  private watchStall(bytesBefore: number): void {
    this.timer = setTimeout(() => {
      if (this.receivedBytes > bytesBefore || !this.text) this.watchStall(this.receivedBytes);
      else this.stop(new VendorError('passing', `the stream stalled for ${STALL_MS / 1000} s`));
    }, STALL_MS);
  }
}
