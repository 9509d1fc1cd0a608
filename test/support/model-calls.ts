import { type ModelCall, type ProviderDefinition, providerSchema, type Snapshot } from '@gearbox/contracts';
import type { ModelContext } from '@gearbox/models';
import { randomUUID } from 'node:crypto';
import { never } from './gate';

export const TRACEPARENT = '00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01';
export const VENDOR_KEY = 'sk-test/4f9a+secret';

export type TestProvider = Partial<ProviderDefinition> & { trusted?: boolean };

/** The catalog of a new tenant, so that nothing is known yet about its providers' health. */
export function snapshotWith(providers: Record<string, TestProvider>): Snapshot {
  const registered = Object.entries(providers).map(([name, { trusted = true, ...given }]) => {
    const definition = providerSchema.parse({ protocol: 'openai', models: [{ name: 'm' }], ...given });
    return [name, { ...definition, name, version: 1, trusted }] as const;
  });
  return {
    tenant: `${randomUUID()}/dev`,
    revision: 1,
    providers: new Map(registered),
    servers: new Map(),
    discovered: new Map(),
    triggers: new Map(),
    skills: new Map(),
    apis: new Map(),
    knowledgeBases: new Map(),
    apps: new Map(),
    secrets: new Set(),
    defaults: {},
  };
}

/** Stands where a step would, and keeps what the gateway tells it. */
export class CallRecorder implements ModelContext {
  readonly aborter = new AbortController();
  readonly signal = this.aborter.signal;
  get isAborted() {
    return this.signal.aborted;
  }
  onAbort(listener: () => void) {
    this.signal.addEventListener('abort', listener);
    return () => this.signal.removeEventListener('abort', listener);
  }
  readonly idempotencyKey = randomUUID();
  readonly traceparent = TRACEPARENT;
  readonly calls: ModelCall[] = [];
  readonly warnings: string[] = [];
  isBatch = false;
  deadline = Date.now() + 600_000;
  reserve: ModelContext['reserve'];
  text = '';
  thinking = '';
  resets = 0;

  constructor(readonly snapshot: Snapshot) {}

  secret() {
    return Promise.resolve(`${VENDOR_KEY}\n`);
  }
  spend(call: ModelCall) {
    this.calls.push(call);
  }
  awaitEstimate(estimate: Promise<ModelCall>) {
    return estimate;
  }
  emitText(text: string) {
    this.text += text;
  }
  emitThinking(text: string) {
    this.thinking += text;
  }
  emitReset() {
    this.text = this.thinking = '';
    this.resets++;
  }
  warn(message: string) {
    this.warnings.push(message);
  }
}

export const ask = (content: string) => ({ messages: [{ role: 'user' as const, content }] });

/** Text that starts and never goes on. */
export async function* thenSilence(...pieces: string[]) {
  yield* pieces;
  await never;
}
