import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import { SSEServerTransport } from '@modelcontextprotocol/sdk/server/sse.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import * as mcp from '@modelcontextprotocol/sdk/types.js';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';

type Arguments = Record<string, unknown>;

export interface TestCallContext {
  signal: AbortSignal;
  meta: Arguments;
  progress: (done: number, total?: number) => Promise<void>;
}

export interface TestTool {
  description?: string;
  inputSchema?: object;
  annotations?: mcp.ToolAnnotations;
  /** A string is text, an object with a `content` list is the raw result, any other is JSON text. A throw is `isError`. */
  handler(args: Arguments, context: TestCallContext): unknown;
}

export interface TestMcpOptions {
  tools?: Record<string, TestTool>;
  prompts?: Record<string, { description?: string; text: string | ((args: Record<string, string>) => string) }>;
  /** Text by URI. */
  resources?: Record<string, string>;
  transport?: 'http' | 'sse';
  token?: string;
  port?: number;
  pageSize?: number;
}

const textResult = (text: string) => ({ content: [{ type: 'text' as const, text }] });

function toResult(value: unknown): mcp.CallToolResult {
  if (typeof value === 'string') return textResult(value);
  const raw = value as mcp.CallToolResult | undefined;
  return Array.isArray(raw?.content) ? raw : textResult(JSON.stringify(value ?? null));
}

/** A real MCP server on loopback that records what it is asked. */
export class TestMcpServer {
  readonly calls: { name: string; arguments: Arguments; meta: Arguments }[] = [];
  /** The method of every message that arrived, refused ones included. */
  readonly methods: string[] = [];
  connections = 0;
  /** Gives the HTTP status with which to refuse a message, if any. */
  refuse?: (method: string) => number | undefined;
  /** Sent as the result of every call, past the checks of the SDK's server. */
  rawResult?: object;
  port = 0;

  private readonly sessions = new Map<
    string,
    { server: Server; transport: StreamableHTTPServerTransport | SSEServerTransport }
  >();
  private readonly http = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    this.serve(request, response).catch(() => response.destroy());
  }).on('connection', () => this.connections++);

  private constructor(private options: TestMcpOptions) {}

  static async start(options: TestMcpOptions = {}) {
    const server = new TestMcpServer(options);
    await once(server.http.listen(options.port ?? 0, '127.0.0.1'), 'listening');
    server.port = (server.http.address() as AddressInfo).port;
    return server;
  }

  get url() {
    return `http://127.0.0.1:${this.port}/mcp`;
  }

  /** Changes what is on offer and tells the connected clients. */
  async change(options: TestMcpOptions) {
    this.options = { ...this.options, ...options };
    for (const { server } of this.sessions.values())
      await Promise.allSettled([
        server.sendToolListChanged(),
        server.sendPromptListChanged(),
        server.sendResourceListChanged(),
      ]);
  }

  /** Answers 404 to the sessions it has, as after a restart. */
  forgetSessions() {
    this.sessions.clear();
  }

  breakConnections() {
    this.http.closeAllConnections();
  }

  async stop() {
    const closed = new Promise((resolve) => this.http.close(resolve));
    this.breakConnections();
    await Promise.all([closed, ...[...this.sessions.values()].map(({ server }) => server.close())]);
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<unknown> {
    const body = request.method === 'POST' ? ((await json(request)) as { method?: string; id?: number }) : undefined;
    if (body?.method) this.methods.push(body.method);
    const { token, transport: kind = 'http' } = this.options;
    if (token && request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    const refusal = body?.method && this.refuse?.(body.method);
    if (refusal) return response.writeHead(refusal).end();
    if (this.rawResult && body?.method === 'tools/call')
      return response
        .writeHead(200, { 'content-type': 'application/json' })
        .end(JSON.stringify({ jsonrpc: '2.0', id: body.id, result: this.rawResult }));

    const id = request.headers['mcp-session-id'] ?? new URL(request.url!, this.url).searchParams.get('sessionId');
    if (typeof id === 'string') {
      const transport = this.sessions.get(id)?.transport;
      if (!transport) return response.writeHead(404).end();
      return transport instanceof SSEServerTransport
        ? transport.handlePostMessage(request, response, body)
        : transport.handleRequest(request, response, body);
    }
    const server = this.createServer();
    if (kind === 'sse') {
      if (request.method !== 'GET') return response.writeHead(405).end();
      const transport = new SSEServerTransport('/messages', response);
      this.sessions.set(transport.sessionId, { server, transport });
      return server.connect(transport);
    }
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (session) => void this.sessions.set(session, { server, transport }),
    });
    await server.connect(transport);
    return transport.handleRequest(request, response, body);
  }

  private page<T>(items: Record<string, T> = {}, cursor = '0') {
    const all = Object.entries(items);
    const end = Number(cursor) + (this.options.pageSize ?? all.length);
    return { entries: all.slice(Number(cursor), end), nextCursor: end < all.length ? String(end) : undefined };
  }

  private createServer() {
    const changing = { listChanged: true };
    const server = new Server(
      { name: 'test', version: '1' },
      { capabilities: { tools: changing, prompts: changing, resources: changing } },
    );

    server.setRequestHandler(mcp.ListToolsRequestSchema, ({ params }) => {
      const { entries, nextCursor } = this.page(this.options.tools, params?.cursor);
      const tools = entries.map(([name, { description, inputSchema, annotations }]) => ({
        name,
        description,
        annotations,
        inputSchema: { type: 'object', ...inputSchema },
      }));
      return { tools, nextCursor };
    });
    server.setRequestHandler(mcp.CallToolRequestSchema, async ({ params }, { signal, sendNotification }) => {
      const { name, arguments: args = {}, _meta: meta = {} } = params;
      this.calls.push({ name, arguments: args, meta });
      const tool = this.options.tools?.[name];
      if (!tool) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `No tool ${name}`);
      const progress = (done: number, total?: number) =>
        sendNotification({
          method: 'notifications/progress',
          params: { progressToken: meta.progressToken!, progress: done, total },
        });
      try {
        return toResult(await tool.handler(args, { signal, meta, progress }));
      } catch (error) {
        return { ...textResult((error as Error).message), isError: true };
      }
    });
    server.setRequestHandler(mcp.ListPromptsRequestSchema, ({ params }) => {
      const { entries, nextCursor } = this.page(this.options.prompts, params?.cursor);
      return { prompts: entries.map(([name, { description }]) => ({ name, description })), nextCursor };
    });
    server.setRequestHandler(mcp.GetPromptRequestSchema, ({ params }) => {
      const prompt = this.options.prompts?.[params.name];
      if (!prompt) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `No prompt ${params.name}`);
      const text = typeof prompt.text === 'string' ? prompt.text : prompt.text(params.arguments ?? {});
      return { messages: [{ role: 'user', content: { type: 'text', text } }] };
    });
    server.setRequestHandler(mcp.ListResourcesRequestSchema, ({ params }) => {
      const { entries, nextCursor } = this.page(this.options.resources, params?.cursor);
      return { resources: entries.map(([uri]) => ({ uri, name: uri })), nextCursor };
    });
    server.setRequestHandler(mcp.ReadResourceRequestSchema, ({ params: { uri } }) => {
      const text = this.options.resources?.[uri];
      if (text === undefined) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `No resource ${uri}`);
      return { contents: [{ uri, text }] };
    });
    return server;
  }
}
