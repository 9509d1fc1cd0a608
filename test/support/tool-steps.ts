import type { DiscoveredTool, JsonObject, McpServerDefinition, Snapshot, Tenant } from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import type { Platform } from '@gearbox/platform';
import { type Server, ToolClient } from '@gearbox/tools';
import { toolSteps } from '../../libs/steps/src/tools';

/** The tool steps on a real platform, with a catalog that the test edits and a record of what they told the engine. */
export class ToolBench {
  readonly client: ToolClient;
  readonly steps: ReturnType<typeof toolSteps>;
  readonly servers = new Map<string, Server>();
  readonly discovered = new Map<string, DiscoveredTool[]>();
  readonly secrets = new Map<string, string>();
  readonly progress: [number, number | null][] = [];
  readonly warnings: string[] = [];
  text = '';
  marks = 0;

  constructor(platform: Platform, idleMs?: number) {
    this.client = new ToolClient(platform, { idleMs });
    this.steps = toolSteps(this.client, platform.blobs);
  }

  register(name: string, definition: McpServerDefinition, trusted = true) {
    this.servers.set(name, { ...definition, name, trusted, version: (this.servers.get(name)?.version ?? 0) + 1 });
  }

  snapshot(tenant: Tenant = 'default/dev'): Snapshot {
    const none = new Map<string, never>();
    const catalog = {
      servers: new Map(this.servers),
      discovered: new Map(this.discovered),
      secrets: new Set(this.secrets.keys()),
    };
    return {
      tenant,
      revision: 1,
      providers: none,
      triggers: new Map(),
      skills: none,
      apis: none,
      knowledgeBases: none,
      apps: none,
      defaults: {},
      ...catalog,
    };
  }

  context(overrides: Partial<StepContext> = {}): StepContext {
    const unused = () => {
      throw new Error('a tool step has no use for this');
    };
    return {
      runId: 'run',
      tenant: 'default/dev',
      path: 'step',
      groups: null,
      isBatch: false,
      isTest: false,
      idempotencyKey: 'key-1',
      traceparent: `00-${'a'.repeat(32)}-${'b'.repeat(16)}-01`,
      snapshot: this.snapshot(),
      signal: new AbortController().signal,
      isAborted: false,
      onAbort: () => () => {},
      deadline: Date.now() + 60_000,
      liveSnapshot: async () => this.snapshot(),
      secret: async (alias) => this.secrets.get(alias)!,
      hide: () => {},
      inTurn: async (work) => work(),
      recordTools: async (server, tools) => void this.discovered.set(server, tools),
      emitText: (text) => void (this.text += text),
      emitProgress: (done, total) => void this.progress.push([done, total]),
      warn: (message) => void this.warnings.push(message),
      markSent: async () => void (this.marks += 1),
      markRepeatable: async () => {},
      reserve: undefined,
      files: { find: unused, keep: unused, tidy: unused },
      statusOf: unused,
      load: unused,
      recordTest: unused,
      log: unused,
      emitThinking: unused,
      emitReset: unused,
      spend: unused,
      awaitEstimate: unused,
      ...overrides,
    };
  }

  /** @param name `server.tool` */
  call(name: string, args: JsonObject = {}, overrides?: Partial<StepContext>) {
    const [server, tool] = name.split('.') as [string, string];
    const context = this.context(overrides);
    return server === 'gearbox'
      ? this.steps.builtin({ tool, arguments: args }, context)
      : this.steps.tool({ server, tool, arguments: args }, context);
  }

  discover(server: string) {
    return this.steps.discover({ server }, this.context());
  }
}
