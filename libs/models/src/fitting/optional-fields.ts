import { stringifyJson } from '@gearbox/contracts';
import type { VendorError } from '../vendor-error';

/** Each field that a request can do without, or has another way to say, and how a vendor names it in a refusal. */
const NAMED_BY = {
  // The caller's settings.
  temperature: /temperature/i,
  top_p: /top[_ -]?p\b/i,
  seed: /\bseed\b/i,
  stop: /['"`]stop['"`]|\bstop[_ ]?sequences|(parameter|argument|field):? stop\b|^stop$/im,
  presence_penalty: /presence[_ ]?penalty|(?<!frequency.?)\bpenalty/i,
  frequency_penalty: /frequency[_ ]?penalty|(?<!presence.?)\bpenalty/i,
  verbosity: /verbosity/i,
  parallel_tool_calls: /parallel[_ ]tool/i,
  reasoning_effort: /effort|(does not|doesn't) support (thinking|reasoning)|thinking[_ .]?(budget|type)|budget_tokens/i,
  message_name: /\bname\b/i,
  // What adapters add by themselves.
  max_tokens: /use ['"`]?max_completion_tokens|max_completion_tokens['"`]? instead/i,
  stream_options: /stream_options|include_usage/,
  native_schema: /schema|grammar|response_format|(output_config|text)\.format/i,
  strict_tools: /\bstrict\b/i,
  arrays_without_items: /missing items/,
  any_argument_name: /property keys should match/i,
  encrypted_reasoning: /^(?!.*(verif|decrypt)).*encrypted[_ ]content/is,
  reasoning_summary: /reasoning[_ .]summar/i,
  turns_without_reasoning: /reasoning_content/,
  signed_reasoning: /signature|redacted_thinking|encrypted[_ ]content/i,
  cache_control: /cache_control/,
  large_default_cap: /max_tokens/,
  cap_beyond_room: /max_tokens|completion|output tokens/i,
  adaptive_thinking: /adaptive/i,
  output_effort: /effort/i,
  include_thoughts: /include[_ ]?thoughts|thinking (is not|isn't) (enabled|supported)/i,
  thinking_level: /thinking[_ ]?level/i,
  task_type: /task[_ ]?type/i,
};
export type OptionalField = keyof typeof NAMED_BY;

/** These are refused for what one request holds, which says nothing of the next. */
const NEVER_REMEMBERED = new Set<string>([
  'signed_reasoning',
  'strict_tools',
  'native_schema',
  'cap_beyond_room',
  'message_name',
] satisfies OptionalField[]);
/** A refusal that fits one of these is about nothing else, whatever names it quotes. */
const UNMISTAKABLE = new Set<string>(['arrays_without_items', 'any_argument_name'] satisfies OptionalField[]);
/** A model that refuses one value of these may take another. */
const JUDGED_BY_VALUE = new Set<string>([
  'reasoning_effort',
  'verbosity',
  'thinking_level',
  'output_effort',
] satisfies OptionalField[]);
/** The only one that a vendor refuses as an overflow. */
const OVERFLOWING: OptionalField = 'cap_beyond_room';
const UNSUPPORTED =
  /unsupported|not support|n't support|unknown|unrecogni[sz]ed|deprecated|not (enabled|permitted|allowed)/i;
const MAX_REMEMBERED = 100;

const withValue = (field: string, value: unknown): string => `${field}=${stringifyJson(value)}`;

/** Decides which optional fields one call sends to one model, and drops those that the model turns down. */
export class OptionalFields {
  private sent: [OptionalField, unknown][] = [];
  private dropped?: Set<string>;

  /** @param refused what this model is known to turn down; `remember` adds to it */
  constructor(private readonly refused: Set<string>) {}

  /** Ask only about a field that the request would hold, and about its most general form first. */
  allows(field: OptionalField, value?: unknown): boolean {
    if (this.isRefused(field) || (value !== undefined && this.isRefused(withValue(field, value)))) return false;
    this.sent.push([field, value]);
    return true;
  }

  /** Drops the field that a refusal names. False if it names none that was sent, so that sending again is pointless. */
  dropNamedBy({ kind, message, details }: VendorError): boolean {
    const said = `${message}\n${details.param ?? ''}`;
    const named = this.sent.filter(
      ([sent]) => kind === (sent === OVERFLOWING ? 'too_long' : 'bad_request') && NAMED_BY[sent].test(said),
    );
    const lastOf = (fields: Set<string>): [OptionalField, unknown] | undefined =>
      named.findLast(([sent]) => fields.has(sent));
    // A refusal may quote a schema, whose "temperature" is no setting. So what costs only this call goes before the rest.
    const [field, value] = lastOf(UNMISTAKABLE) ?? lastOf(NEVER_REMEMBERED) ?? named.at(-1) ?? [];
    this.sent = [];
    if (!field) return false;
    const isAboutValue = value !== undefined && (JUDGED_BY_VALUE.has(field) || !UNSUPPORTED.test(said));
    (this.dropped ??= new Set()).add(isAboutValue ? withValue(field, value) : field);
    return true;
  }

  /** For when the call has succeeded without them, which shows that they were the cause. */
  remember(): void {
    for (const field of this.dropped ?? [])
      if (!NEVER_REMEMBERED.has(field) && this.refused.size < MAX_REMEMBERED) this.refused.add(field);
  }

  private isRefused(key: string): boolean {
    return this.refused.has(key) || this.dropped?.has(key) === true;
  }
}
