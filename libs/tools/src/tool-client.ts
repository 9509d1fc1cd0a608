import {
  type Api,
  type DiscoveredTool,
  GearboxError,
  type Json,
  type JsonObject,
  LIMITS,
  Postponed,
  stringifyJson,
  toolOf,
  type ToolSource,
  wrapIntegers,
} from '@gearbox/contracts';
import { type Platform, Throttle } from '@gearbox/platform';
import type { Client, Prompt, RequestOptions, Resource, Tool } from '@modelcontextprotocol/client';
import type { Connection } from './connection';
import { ConnectionPool } from './connection-pool';
import { outputOf, textOf } from './content';
import { httpCredentials, renewsToken } from './credentials';
import { Fault, toStepError, unlessAborted } from './faults';
import { buildRequest, type GivenFiles } from './rest/build-request';
import { callOperation } from './rest/call-operation';
import type { Access, ServerAccess } from './server-access';

const IDLE_MS = 5 * 60_000;
/** A longer timer would fire at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

export interface ToolRequest {
  name: string;
  arguments: JsonObject;
  files?: GivenFiles;
  meta: { idempotency_key: string; traceparent: string };
  /** Sees the tool as its server describes it now. Throws to refuse the call, or says whether it may be repeated. */
  check(tool: DiscoveredTool): Promise<{ idempotent: boolean }>;
  /** Awaited just before the call goes out. */
  markSent(isRepeatable: boolean): Promise<void>;
  onProgress(done: number, total: number | null): void;
  /** Takes the parts that are not text, of a result that has text too. Without it they are left out. */
  keepParts?(parts: Json[]): unknown;
  warn(message: string): void;
}

function withinLimit<T extends Json>(value: T): T {
  const bytes = Buffer.byteLength(typeof value === 'string' ? value : stringifyJson(value));
  if (bytes > LIMITS.toolResultBytes) throw new Fault('oversized', 'too large');
  return value;
}

function requestOptions({ signal, deadline, server }: ServerAccess): RequestOptions {
  return {
    signal,
    timeout: Math.min((server.timeout_seconds ?? Infinity) * 1000, deadline - Date.now(), MAX_TIMER_MS),
  };
}

/** Every call to an MCP server or an API from one process. Fails with a `GearboxError` that says whether another attempt is safe. */
export class ToolClient {
  private readonly pool: ConnectionPool;

  constructor(
    private readonly platform: Platform,
    { idleMs = IDLE_MS } = {},
  ) {
    this.pool = new ConnectionPool(platform, idleMs);
  }

  async callTool(access: ServerAccess, request: ToolRequest): Promise<Json> {
    const subject = `${access.server.name}.${request.name}`;
    let hasSlot = false;
    let repeatable = true;
    const call = async (connection: Connection): Promise<Json> => {
      repeatable = true;
      const tool = await this.findTool(access, connection, request.name);
      const { idempotent } = await request.check(tool);
      if (!hasSlot) await this.takeSlot(access);
      hasSlot = true;
      await request.markSent(idempotent);
      access.signal.throwIfAborted();
      repeatable = idempotent;
      const result = await connection.request((client) =>
        client.callTool(wrapIntegers({ name: request.name, arguments: request.arguments, _meta: request.meta }), {
          ...requestOptions(access),
          onprogress: ({ progress, total }) => request.onProgress(progress, total ?? null),
          // Without its output schema: a call that has run is not failed for the shape of its answer.
          toolDefinition: { name: tool.name, inputSchema: wrapIntegers(tool.input_schema) as Tool['inputSchema'] },
        }),
      );
      if (result.isError)
        throw new Fault(
          'answered',
          textOf(result.content) || stringifyJson(result.structuredContent ?? 'no reason was given'),
        );
      const { output, beside } = outputOf(result);
      if (request.keepParts) request.keepParts(beside);
      else if (beside.length > 0)
        request.warn(`${subject} also returned ${beside.length} part(s) that are not text, which were left out.`);
      return withinLimit(output);
    };
    return this.run(
      access,
      subject,
      () => this.pool.use(access, call),
      () => repeatable,
    );
  }

  async callApi(access: Access<Api>, { name, arguments: args, files, meta, ...step }: ToolRequest): Promise<Json> {
    const { tenant, server: api, signal } = access;
    const operation = api.operations.get(name);
    if (!operation) throw new GearboxError('unknown_tool', `API ${api.name} has no operation "${name}".`);
    const { idempotent } = await step.check(toolOf(operation));
    const request = buildRequest(api, operation, args, files);
    Object.assign(request.headers, { 'idempotency-key': meta.idempotency_key, traceparent: meta.traceparent });
    await this.takeSlot(access, 'API');
    let repeatable = true;
    const call = async (mayRenew: boolean): Promise<Json> => {
      repeatable = true;
      const credentials = await httpCredentials(this.platform, access);
      await step.markSent(idempotent);
      signal.throwIfAborted();
      repeatable = idempotent;
      return callOperation(this.platform, { tenant, api, operation, request, credentials, signal }).catch(
        (error: unknown) => {
          if (mayRenew && renewsToken(error, credentials)) return call(false);
          throw error;
        },
      );
    };
    return this.run(
      access,
      `${api.name}.${name}`,
      () => call(true),
      () => repeatable,
    );
  }

  /** Always asks the server. */
  listTools(access: ServerAccess): Promise<DiscoveredTool[]> {
    return this.list(access, (connection) => connection.tools.refresh());
  }

  listPrompts(access: ServerAccess): Promise<Prompt[]> {
    return this.list(access, (connection) => connection.prompts.get());
  }

  listResources(access: ServerAccess): Promise<Resource[]> {
    return this.list(access, (connection) => connection.resources.get());
  }

  getPrompt(access: ServerAccess, name: string, args: Record<string, string>): Promise<string> {
    return this.read(access, `prompt "${name}"`, async (client) => {
      const { messages } = await client.getPrompt({ name, arguments: args }, requestOptions(access));
      return textOf(messages.map(({ content }) => content));
    });
  }

  readResource(access: ServerAccess, uri: string): Promise<string> {
    return this.read(access, `resource ${uri}`, async (client) => {
      const { contents } = await client.readResource({ uri }, { ...requestOptions(access), cacheMode: 'bypass' });
      if (contents.length > 0 && !contents.some((part) => 'text' in part))
        throw new Fault('answered', 'it is binary, not text');
      return textOf(contents.map((resource) => ({ type: 'resource', resource })));
    });
  }

  close(): Promise<void> {
    return this.pool.close();
  }

  private list<T>(access: ServerAccess, load: (connection: Connection) => Promise<T>): Promise<T> {
    return this.run(access, `MCP server ${access.server.name}`, () =>
      this.pool.use(access, (connection) => unlessAborted(access.signal, load(connection))),
    );
  }

  private async read(access: ServerAccess, what: string, send: (client: Client) => Promise<string>): Promise<string> {
    await this.takeSlot(access);
    return this.run(access, `${access.server.name}'s ${what}`, () =>
      this.pool.use(access, async (connection) => withinLimit(await connection.request(send))),
    );
  }

  private async run<T>(
    access: Access<ToolSource>,
    subject: string,
    work: () => Promise<T>,
    isRepeatable = (): boolean => true,
  ): Promise<T> {
    try {
      return await work();
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      if (isRepeatable()) access.signal.throwIfAborted();
      throw toStepError(error, subject, isRepeatable());
    }
  }

  private async findTool(access: ServerAccess, { tools }: Connection, name: string): Promise<DiscoveredTool> {
    const among = async (list: Promise<DiscoveredTool[]>): Promise<DiscoveredTool | undefined> =>
      (await unlessAborted(access.signal, list)).find((tool) => tool.name === name);
    const tool = (await among(tools.get())) ?? (await among(tools.refresh()));
    if (!tool) throw new GearboxError('unknown_tool', `MCP server ${access.server.name} offers no tool "${name}".`);
    return tool;
  }

  private async takeSlot({ tenant, server, caller, deadline }: Access<ToolSource>, kind = 'MCP server'): Promise<void> {
    const { name, rate_limit_per_minute } = server;
    if (!rate_limit_per_minute) return;
    const throttle = new Throttle(tenant, [{ name: `tools/${name}`, limits: { rate_limit_per_minute } }]);
    const answer = await throttle.admit(this.platform.redis, { ...caller, mayBurst: true, tokens: 0, likelyTokens: 0 });
    if (typeof answer !== 'number') return;
    // Its step fails instead of waiting, and its place would hold up those behind it.
    if (Date.now() + answer >= deadline) throttle.leave(this.platform.redis, caller.waiter);
    throw new Postponed(answer, `${kind} ${name} allows ${rate_limit_per_minute} calls a minute.`, true);
  }
}
