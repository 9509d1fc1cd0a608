import type { Json } from '@gearbox/contracts';
import { type Credentials, type Outbound, SecretMask } from '@gearbox/platform';
import type { ModelContext } from './context';
import type { OptionalFields } from './fitting/optional-fields';
import { MaskedText } from './masked-text';
import type { Candidate } from './routing/candidates';
import type { TokenUsage } from './tokens';
import { asVendorError, VendorError } from './vendor-error';

const MB = 1024 * 1024;
const FIRST_CONTENT_SECONDS = 8;
const STALL_MS = 60_000;
const MAX_RESPONSE_BYTES = 128 * MB;
const MAX_BYTES_WITHOUT_CONTENT = 16 * MB;
/** Over twice what the largest cap on output tokens allows any model. */
const MAX_OUTPUT_CHARACTERS = 4_000_000;
const MAX_ERROR_CHARACTERS = 500;
/** Servers that need no key are given words such as "ollama", which an answer may well hold. */
const SHORTEST_KEY = 8;

const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
const partOf = (whole: number, value: unknown): number => (isCount(value) ? Math.min(value, whole) : 0);

const masks = new WeakMap<Candidate, { secrets: string; mask: SecretMask }>();

// A candidate's secrets seldom change, and working out their spellings for every call shows in a profile.
function maskFor(candidate: Candidate, secrets: string[]): SecretMask {
  let kept = masks.get(candidate);
  if (kept?.secrets !== secrets.join('\n')) {
    masks.set(candidate, (kept = { secrets: secrets.join('\n'), mask: new SecretMask(SHORTEST_KEY) }));
    for (const secret of secrets) kept.mask.add(secret);
  }
  return kept.mask;
}

export interface OpenBody {
  /** Why a call failed, if the body's last words say so: in an event, after the events, or in place of them. */
  failure(): VendorError | undefined;
  /** For when the answer is whole. The response's end usually follows, and waiting for it keeps the connection reusable. */
  closeIn(milliseconds: number): void;
  /** Takes `closeIn` back. */
  keepOpen(): void;
  /** The time of `closeIn` ran out. */
  readonly wasLeftOpen: boolean;
  close(): void;
}

export interface RequestSetup {
  candidate: Candidate;
  credentials: Credentials | undefined;
  /** The most output tokens to ask for. */
  outputCap: number | undefined;
  fields: OptionalFields;
  context: ModelContext;
  outbound: Outbound;
}

/** One HTTP request to one vendor. The adapter reports to it what arrives; it streams that on, and watches the time. */
export class VendorRequest {
  readonly candidate: Candidate;
  readonly outputCap: number | undefined;
  readonly fields: OptionalFields;
  readonly context: ModelContext;
  readonly headers: Record<string, string>;
  readonly startedAt = Date.now();
  /** Output that is neither text nor thinking, kept for estimates. */
  toolText = '';
  usage?: TokenUsage;
  firstContentAt?: number;
  /** Set by the transport once the vendor has the request, and cleared if it turns the request down. */
  isBillable = false;
  /** Set by the transport: closes the connection. */
  hangUp?: (reason: VendorError) => void;
  /** Set by the transport, where an SDK reads the response. */
  sdkBody?: OpenBody;
  /** Why the request was ended from our side. SDKs hide that behind errors of their own. */
  stopped?: VendorError;
  private readonly mask?: SecretMask;
  private readonly answer: MaskedText;
  private readonly thoughts: MaskedText;
  private contentEvents = 0;
  private characters = 0;
  private bytes = 0;
  private bytesAtContent = 0;
  private timer?: NodeJS.Timeout;

  constructor(readonly setup: RequestSetup) {
    const { credentials, context } = setup;
    ({ candidate: this.candidate, outputCap: this.outputCap, fields: this.fields, context: this.context } = setup);
    this.headers = {
      'content-type': 'application/json',
      'user-agent': 'gearbox',
      traceparent: context.traceparent,
      ...credentials?.headers,
    };
    this.mask = credentials && maskFor(this.candidate, credentials.secrets);
    this.answer = new MaskedText(this.mask, (text) => context.emitText(text));
    this.thoughts = new MaskedText(this.mask, (text) => context.emitThinking(text));
  }

  get text(): string {
    return this.answer.text;
  }

  get thinking(): string {
    return this.thoughts.text;
  }

  /** The wait for the first output, which unlike the whole duration does not depend on the answer's length. */
  get latencyMs(): number {
    return (this.firstContentAt ?? Date.now()) - this.startedAt;
  }

  addText(text: string): void {
    if (this.accepts(text)) this.answer.add(text);
  }

  addThinking(text: string): void {
    if (this.accepts(text)) this.thoughts.add(text);
  }

  addToolText(text: string): void {
    if (this.accepts(text)) this.toolText += text;
  }

  /** The model is at work. Keep-alive comments, pings and empty chunks are no sign of that. */
  noteContent(): void {
    this.firstContentAt ??= Date.now();
    this.contentEvents++;
    this.bytesAtContent = this.bytes;
  }

  /** Later reports replace earlier ones. Zeros and nonsense count as no report, or they would get round a budget. */
  reportUsage({ input, output, cachedInput, cacheWrite, reasoning }: Partial<Record<keyof TokenUsage, unknown>>): void {
    if (!isCount(input) || !isCount(output) || input + output === 0) return;
    const cached = partOf(input, cachedInput);
    this.usage = {
      input,
      output,
      cachedInput: cached,
      cacheWrite: partOf(input - cached, cacheWrite),
      reasoning: partOf(output, reasoning),
    };
  }

  received(bytes: number): void {
    this.bytes += bytes;
    if (this.bytes > MAX_RESPONSE_BYTES || this.bytes - this.bytesAtContent > MAX_BYTES_WITHOUT_CONTENT)
      this.stopEndless();
  }

  stop(reason: VendorError): void {
    this.stopped ??= reason;
    this.hangUp?.(this.stopped);
  }

  /** Sends on what was held back. Call it when the answer is whole, before reading `text`. */
  finishText(): void {
    this.thoughts.flush();
    this.answer.flush();
  }

  /** A vendor knows its key, and may repeat it anywhere. */
  masked<Value extends Json>(value: Value): Value {
    return this.mask ? (this.mask.value(value) as Value) : value;
  }

  /** @param isReplaceable another candidate is waiting, so silence ends this request */
  async run<Result>(send: (outgoing: VendorRequest) => Promise<Result>, isReplaceable: boolean): Promise<Result> {
    const { context } = this;
    const cancel = (): void => this.stop(new VendorError('passing', 'cancelled'));
    if (context.isAborted) cancel();
    const stopListening = context.onAbort(cancel);
    if (isReplaceable) this.watchFirstContent();
    try {
      const result = await send(this);
      if (this.stopped && !context.isAborted) throw this.stopped;
      return result;
    } catch (thrown) {
      const { kind, message, details } =
        this.stopped ?? this.sdkBody?.failure() ?? asVendorError(thrown, this.candidate.vendor);
      // A vendor may answer 200 and turn the request down only then, inside the stream.
      if (details.status && kind !== 'passing' && this.characters === 0 && !this.usage) this.isBillable = false;
      // Masked before it is shortened: half a key would slip past the engine's own masking.
      throw new VendorError(kind, this.masked(message).slice(0, MAX_ERROR_CHARACTERS), details);
    } finally {
      clearTimeout(this.timer);
      this.sdkBody?.close();
      stopListening();
    }
  }

  private accepts(text: string): boolean {
    if (!text || this.stopped) return false;
    this.noteContent();
    if ((this.characters += text.length) > MAX_OUTPUT_CHARACTERS) this.stopEndless();
    return !this.stopped;
  }

  private stopEndless(): void {
    this.stop(new VendorError('refused', 'the response is longer than any answer can be'));
  }

  private watchFirstContent(): void {
    const seconds = this.candidate.provider.first_byte_seconds ?? FIRST_CONTENT_SECONDS;
    this.timer = setTimeout(() => {
      if (this.contentEvents > 0) this.watchStall(this.contentEvents);
      else this.stop(new VendorError('passing', `no first byte within ${seconds} s`));
    }, seconds * 1000);
  }

  // A model may reason in silence for minutes, so silence counts only once it has begun to write.
  private watchStall(eventsBefore: number): void {
    this.timer = setTimeout(() => {
      if (this.contentEvents > eventsBefore || !this.text) this.watchStall(this.contentEvents);
      else this.stop(new VendorError('passing', `the stream stalled for ${STALL_MS / 1000} s`));
    }, STALL_MS);
  }
}
