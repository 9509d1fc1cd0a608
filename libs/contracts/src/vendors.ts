export const MODEL_KINDS = ['chat', 'embedding', 'rerank'] as const;
export type ModelKind = (typeof MODEL_KINDS)[number];

/** What Gearbox knows of a vendor before it has called it. No other file asks which vendor it has. */
export interface Vendor {
  baseUrl: string;
  /** The header that takes the key. Without one, the key is a bearer token. */
  keyHeader?: string;
  kinds: readonly ModelKind[];
  /** Texts in one embedding request. */
  batchSize: number;
  /** `gen_ai.provider.name` in traces. */
  telemetryName: string;
  /** Optional fields that it turns down. The gateway learns others from its 400s. */
  refuses?: readonly string[];
  /** The ids of tool calls that it takes. */
  callId?: RegExp;
  /** The lowest cap on output tokens that it takes. */
  minOutputTokens?: number;
  /** It bills writes to its prompt cache above plain input. */
  billsCacheWrites?: boolean;
  /** It may cut a prompt that is too long, rather than refuse it. */
  mayCutPrompts?: boolean;
  /** A 429 that reads like an empty account, and passes within a minute. */
  throttle?: RegExp;
  /** For `GEARBOX_MODEL=PREFIX/NAME`. Of vendors that share a prefix, one serves when `baseUrl` is set and one when not. */
  variables?: { prefix: string; keys: readonly string[]; baseUrl: string; whenBaseUrlIsSet?: boolean };
}

const OPENAI = { baseUrl: 'https://api.openai.com/v1', kinds: MODEL_KINDS, batchSize: 32, telemetryName: 'openai' };
const OPENAI_VARIABLES = { prefix: 'openai', keys: ['OPENAI_API_KEY'], baseUrl: 'OPENAI_BASE_URL' };
// DashScope's, also when a proxy passes it on.
const THROTTLE = /#token-limit|Allocated quota|Throttling\./;

const BY_PROTOCOL = {
  openai: {
    ...OPENAI,
    callId: /^.{1,40}$/s,
    mayCutPrompts: true,
    throttle: THROTTLE,
    variables: { ...OPENAI_VARIABLES, whenBaseUrlIsSet: true },
  },
  'openai-responses': {
    ...OPENAI,
    refuses: ['stop', 'seed', 'presence_penalty', 'frequency_penalty', 'message_name'],
    callId: /^.{1,64}$/s,
    minOutputTokens: 16,
    billsCacheWrites: true,
    mayCutPrompts: true,
    throttle: THROTTLE,
    variables: { ...OPENAI_VARIABLES, whenBaseUrlIsSet: false },
  },
  anthropic: {
    baseUrl: 'https://api.anthropic.com',
    kinds: ['chat'],
    batchSize: 1,
    telemetryName: 'anthropic',
    refuses: ['temperature', 'top_p', 'seed', 'presence_penalty', 'frequency_penalty', 'verbosity', 'message_name'],
    callId: /^[\w-]+$/,
    billsCacheWrites: true,
    mayCutPrompts: true,
    variables: { prefix: 'anthropic', keys: ['ANTHROPIC_API_KEY'], baseUrl: 'ANTHROPIC_BASE_URL' },
  },
  gemini: {
    baseUrl: 'https://generativelanguage.googleapis.com',
    keyHeader: 'x-goog-api-key',
    kinds: ['chat', 'embedding'],
    batchSize: 100,
    telemetryName: 'gcp.gemini',
    refuses: ['parallel_tool_calls', 'verbosity', 'message_name'],
    variables: { prefix: 'gemini', keys: ['GEMINI_API_KEY', 'GOOGLE_API_KEY'], baseUrl: 'GOOGLE_GEMINI_BASE_URL' },
  },
} satisfies Record<string, Vendor>;

export type Protocol = keyof typeof BY_PROTOCOL;
export const VENDORS: Record<Protocol, Vendor> = BY_PROTOCOL;
export const PROTOCOLS = Object.keys(VENDORS) as [Protocol, ...Protocol[]];

/** Vendors that speak another's protocol, and models with rules of their own, told by their host or their id. */
const VARIANTS: ({ host?: RegExp; model?: RegExp } & Partial<Vendor>)[] = [
  { host: /^api\.openai\.com$/, batchSize: 256, refuses: ['max_tokens'], billsCacheWrites: true, mayCutPrompts: false },
  { host: /^api\.anthropic\.com$/, mayCutPrompts: false },
  {
    host: /\.(openai|cognitiveservices|services\.ai)\.azure\.com$/,
    telemetryName: 'azure.ai.openai',
    mayCutPrompts: false,
  },
  { host: /\.aliyuncs\.com$/, batchSize: 10, mayCutPrompts: false },
  { host: /^api\.deepseek\.com$/, telemetryName: 'deepseek', mayCutPrompts: false },
  { model: /^(o\d|gpt-[5-9])/, refuses: ['max_tokens'] },
  { model: /^(ft:)?(chat)?gpt-[34]|-chat\b/, refuses: ['encrypted_reasoning'] },
  { model: /deepseek|kimi/i, refuses: ['turns_without_reasoning'] },
  { model: /(mis|mix|pix|magis|minis|codes|devs)tral/i, callId: /^[A-Za-z0-9]{9}$/ },
];

export function vendorOf(protocol: Protocol, hostname: string, modelId: string): Vendor {
  return VARIANTS.filter(({ host, model }) => host?.test(hostname) ?? model?.test(modelId)).reduce<Vendor>(
    (vendor, variant) => ({ ...vendor, ...variant, refuses: [...(vendor.refuses ?? []), ...(variant.refuses ?? [])] }),
    VENDORS[protocol],
  );
}

/** The server that is known to cut prompts, as it signs its answers, and what its user can do about that. */
export const PROMPT_CUTTER = {
  fingerprint: 'fp_ollama',
  advice: "Raise the server's window (for Ollama, OLLAMA_CONTEXT_LENGTH)",
};

/** The formats of a router's `reasoning_details` that are signed over all that preceded them. */
export const PREFIX_BOUND_REASONING = /^anthropic/;

/** What may stand before the "/" in GEARBOX_MODEL. */
export const MODEL_PREFIXES = [...new Set(Object.values(VENDORS).flatMap(({ variables }) => variables?.prefix ?? []))];
