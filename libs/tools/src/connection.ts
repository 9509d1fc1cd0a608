import { type DiscoveredTool, GearboxError, type JsonObject, unwrapIntegers } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import {
  Client,
  type Prompt,
  ProtocolError,
  type Resource,
  SdkError,
  SdkErrorCode,
  SSEClientTransport,
  SseError,
  type Tool,
  type Transport,
} from '@modelcontextprotocol/client';
import { setTimeout as sleep } from 'node:timers/promises';
import { CachedList } from './cached-list';
import { classify, httpStatusOf } from './classify';
import type { ServerCredentials } from './credentials';
import { Fault, neverConnected, TOO_LARGE, unlessAborted } from './faults';
import { HttpTransport } from './http-transport';
import type { Server, ServerAccess } from './server-access';
import { serverFetch } from './server-fetch';
import { StdioTransport } from './stdio-transport';

const DEFAULT_PATIENCE_SECONDS = 30;
/** `npx` may have to install the server first. */
const PROCESS_START_SECONDS = 120;
const MAX_LIST_PAGES = 1000;

interface Dialect {
  transport: Server['transport'];
  mode: 'auto' | 'legacy';
}

/** What to try, in order. Descriptors often name the wrong one of the two HTTP transports. */
const DIALECTS: Record<Server['transport'], Dialect[]> = {
  http: [
    { transport: 'http', mode: 'auto' },
    { transport: 'http', mode: 'legacy' },
    { transport: 'sse', mode: 'legacy' },
  ],
  sse: [
    { transport: 'sse', mode: 'legacy' },
    { transport: 'http', mode: 'auto' },
  ],
  // The handshake goes first, because older servers exit when anything else does.
  stdio: [
    { transport: 'stdio', mode: 'legacy' },
    { transport: 'stdio', mode: 'auto' },
  ],
};

function suggestsAnotherDialect(error: unknown): boolean {
  const status = httpStatusOf(error);
  if (status) return [400, 404, 405, 500].includes(status);
  const isNegotiation = error instanceof SdkError && error.code === SdkErrorCode.EraNegotiationFailed;
  return error instanceof ProtocolError || (isNegotiation && !neverConnected(error));
}

function describeTool({ name, title, description, inputSchema, annotations }: Tool): DiscoveredTool {
  return {
    name,
    description: description ?? title ?? '',
    input_schema: inputSchema as JsonObject,
    idempotent: annotations?.readOnlyHint === true || annotations?.idempotentHint === true,
    read_only: annotations?.readOnlyHint === true || undefined,
  };
}

/** One session with one server, shared by the steps of one tenant. Its requests fail with a `Fault`. */
export class Connection {
  readonly tools = new CachedList(() => this.loadTools());
  readonly prompts = new CachedList<Prompt>(async () =>
    this.offers('prompts')
      ? (await this.request((client) => client.listPrompts(undefined, this.listOptions()))).prompts
      : [],
  );
  readonly resources = new CachedList<Resource>(async () =>
    this.offers('resources')
      ? (await this.request((client) => client.listResources(undefined, this.listOptions()))).resources
      : [],
  );
  readonly opened: Promise<void>;
  isClosed = false;

  private client: Client | undefined;
  private transport: Transport | undefined;
  private inFlight = 0;
  /** Why the requests in flight were cut off. */
  private breakdown: Fault | undefined;
  private readonly closing = new AbortController();

  /** @param access replaced by each step that takes the connection */
  constructor(
    private readonly platform: Platform,
    public access: ServerAccess,
    private readonly credentials: ServerCredentials,
  ) {
    this.opened = this.open();
  }

  async request<T>(send: (client: Client) => Promise<T>): Promise<T> {
    if (this.isClosed) throw new Fault('stale', 'the connection has closed');
    this.inFlight++;
    try {
      return unwrapIntegers(await send(this.client!));
    } catch (error) {
      throw this.breakdown ?? this.explain(error);
    } finally {
      this.inFlight--;
    }
  }

  async close(): Promise<void> {
    const wasOpen = !this.isClosed;
    this.isClosed = true;
    this.closing.abort(new Fault('undelivered', 'the connection has closed'));
    if (wasOpen && this.transport instanceof HttpTransport && !this.breakdown)
      await Promise.race([this.transport.terminateSession().catch(() => {}), sleep(1000, undefined, { ref: false })]);
    await this.transport?.close();
  }

  private async open(): Promise<void> {
    const { transport, timeout_seconds = DEFAULT_PATIENCE_SECONDS } = this.access.server;
    const seconds = transport === 'stdio' ? PROCESS_START_SECONDS : timeout_seconds;
    const timer = setTimeout(
      () => this.closing.abort(new Fault('undelivered', `no answer in ${seconds} s`)),
      seconds * 1000,
    );
    let first: Fault | undefined;
    try {
      for (const dialect of DIALECTS[transport]) {
        try {
          return await this.connect(dialect, seconds * 1000);
        } catch (error) {
          await this.transport?.close();
          first ??= this.explain(error);
          if (this.closing.signal.aborted || !suggestsAnotherDialect(error)) break;
        }
      }
    } finally {
      clearTimeout(timer);
    }
    this.isClosed = true;
    throw new Fault(
      ['refused', 'unauthorized'].includes(first!.fate) ? first!.fate : 'undelivered',
      `cannot connect: ${first!.message}`,
      first,
    );
  }

  private async connect({ transport: kind, mode }: Dialect, timeout: number): Promise<void> {
    const onChange = (onChanged: () => void): { autoRefresh: false; debounceMs: number; onChanged: () => void } => ({
      autoRefresh: false,
      debounceMs: 0,
      onChanged,
    });
    const client = new Client(
      { name: 'gearbox', version: '1' },
      {
        versionNegotiation: { mode },
        listMaxPages: MAX_LIST_PAGES,
        listChanged: {
          tools: onChange(() => this.toolsChanged()),
          prompts: onChange(() => this.prompts.forget()),
          resources: onChange(() => this.resources.forget()),
        },
      },
    );
    const { endpoint, trusted } = this.access.server;
    // The connection would be refused anyway, but EventSource drops the error that says why.
    if (kind === 'sse' && !trusted) await this.platform.outbound.check(endpoint!);
    const transport = (this.transport = this.createTransport(kind));
    await unlessAborted(this.closing.signal, client.connect(transport, { timeout }));
    if (transport instanceof HttpTransport) transport.forgetAnswered();
    client.onclose = () => (this.isClosed = true);
    // EventSource would reconnect by itself, into a new session that nobody has initialized.
    client.onerror = (error) => error instanceof SseError && this.breakDown(new Fault('lost', 'the connection broke'));
    this.client = client;
  }

  private createTransport(kind: Server['transport']): Transport {
    const { endpoint, command, args = [], trusted } = this.access.server;
    const { headers, env } = this.credentials;
    // With several requests in flight there is no telling whose answer it was.
    const onOversized = (): void =>
      this.breakDown(new Fault(this.inFlight === 1 ? 'oversized' : 'lost', `the server sent a message ${TOO_LARGE}`));
    if (kind === 'stdio') {
      if (!trusted) throw new GearboxError('forbidden', 'Only the operator may register a stdio server.');
      return new StdioTransport({ command: command!, args, env }, onOversized);
    }
    const url = new URL(endpoint!);
    const fetch = serverFetch({
      dispatcher: this.platform.outbound.dispatcher(trusted),
      origin: url.origin,
      credentials: headers,
      startReading: () => this.platform.largeResults.reading(this.access.tenant),
      onOversized,
    });
    return kind === 'http' ? new HttpTransport(url, { fetch }) : new SSEClientTransport(url, { fetch });
  }

  private breakDown(fault: Fault): void {
    this.breakdown ??= fault;
    void this.close();
  }

  private explain(error: unknown): Fault {
    const fault = classify(error);
    const lastWords =
      this.transport instanceof StdioTransport && ['lost', 'stale'].includes(fault.fate) && this.transport.lastWords;
    return lastWords ? new Fault(fault.fate, `${fault.message}. The process last wrote: ${lastWords}`) : fault;
  }

  private offers(capability: 'tools' | 'prompts' | 'resources'): boolean {
    return Boolean(this.client!.getServerCapabilities()?.[capability]);
  }

  private listOptions(): { cacheMode: 'bypass'; timeout: number } {
    return { cacheMode: 'bypass', timeout: (this.access.server.timeout_seconds ?? DEFAULT_PATIENCE_SECONDS) * 1000 };
  }

  private async loadTools(): Promise<DiscoveredTool[]> {
    const listed = this.offers('tools')
      ? (await this.request((client) => client.listTools(undefined, this.listOptions()))).tools
      : [];
    const tools = listed.map(describeTool);
    await this.access.onTools(tools);
    return tools;
  }

  private toolsChanged(): void {
    this.tools.forget();
    // One load for a burst of notices. If it fails, the next call loads the list again and reports why.
    sleep(100, undefined, { signal: this.closing.signal })
      .then(() => this.tools.get())
      .catch(() => {});
  }
}
