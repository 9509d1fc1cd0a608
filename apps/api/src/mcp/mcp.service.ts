import { type Caller, Catalog } from '@gearbox/catalog';
import {
  asText,
  defaultKnowledgeBase,
  GearboxError,
  isFinal,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  parseOrRefuse,
  type Run,
  searchRequestSchema,
} from '@gearbox/contracts';
import { Engine, graphPlanner, Runs, type StartOptions } from '@gearbox/runs';
import type { CallToolResult, Tool } from '@modelcontextprotocol/sdk/types.js';
import { Injectable } from '@nestjs/common';
import { z } from 'zod';
import { Shutdown } from '../http/shutdown';
import { KnowledgeService } from '../knowledge/knowledge.service';
import { appTools, RESULT_TOOL, SEARCH_TOOL, searchTools } from './workspace-tools';

export interface CallContext {
  origin: StartOptions;
  /** Aborts when the client has gone, which leaves the run going. */
  gone: AbortSignal;
  progress(message: string): void;
}

const text = (value: Json): CallToolResult['content'][number] => ({ type: 'text', text: asText(value) });

/** A run that has just been approved is given this long to end, which is less than clients wait. */
const RESULT_WAIT_MS = 20_000;
const resultRequestSchema = z.strictObject({ run_id: z.string() });

const unfinished = (id: string, why: string): CallToolResult => ({
  _meta: { 'gearbox/run_id': id },
  content: [
    text(
      `The run ${id} is not finished: ${why}, and goes on by itself. Call ${RESULT_TOOL.name} later for its result.`,
    ),
  ],
});

function resultOf({ id, status, output, error, citations, stop_reason, warnings = [] }: Run): CallToolResult {
  const _meta = { 'gearbox/run_id': id, 'gearbox/stop_reason': stop_reason };
  if (status !== 'succeeded')
    return {
      _meta,
      isError: true,
      content: [text(error ? `${error.code}: ${error.message}` : 'The run was cancelled.')],
    };
  const sources = citations.map(({ n, title, url }) => `[${n}] ${title}${url ? ` (${url})` : ''}`).join('\n');
  return {
    _meta,
    content: [
      text(output),
      ...(sources ? [text(sources)] : []),
      ...warnings.map((warning) => text(`Warning: ${warning}`)),
    ],
    structuredContent: isJsonObject(output) ? output : undefined,
  };
}

/** A workspace's apps and its search, as MCP tools. */
@Injectable()
export class McpService {
  constructor(
    private readonly engine: Engine,
    private readonly catalog: Catalog,
    private readonly runs: Runs,
    private readonly knowledge: KnowledgeService,
    private readonly shutdown: Shutdown,
  ) {}

  async list(caller: Caller): Promise<Tool[]> {
    const snapshot = await this.catalog.of(caller.tenant).latest();
    return [
      ...appTools(caller, snapshot).map(({ name, title, description, inputSchema }) => ({
        name,
        title,
        description,
        inputSchema,
      })),
      ...searchTools(caller, snapshot),
      RESULT_TOOL,
    ];
  }

  /** A refusal is a result too, so that the calling model can read it and mend its call. */
  async call(caller: Caller, name: string, given: JsonObject, context: CallContext): Promise<CallToolResult> {
    try {
      if (name === RESULT_TOOL.name) return await this.fetchResult(caller, given);
      return await (name === SEARCH_TOOL
        ? this.search(caller, given, context)
        : this.runApp(caller, name, given, context));
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      return { isError: true, content: [text(`${error.code}: ${error.message}`)] };
    }
  }

  private async fetchResult(caller: Caller, given: JsonObject): Promise<CallToolResult> {
    const { run_id: id } = parseOrRefuse(resultRequestSchema, given, 'The call');
    const run = await this.runs.read(caller, id, RESULT_WAIT_MS);
    if (isFinal(run.status)) return resultOf(run);
    return unfinished(id, run.status === 'waiting' ? 'it still waits for an approval or a signal' : 'it is at work');
  }

  private async search(
    caller: Caller,
    { knowledge_base, ...request }: JsonObject,
    { origin }: CallContext,
  ): Promise<CallToolResult> {
    const base = knowledge_base ?? defaultKnowledgeBase(await this.catalog.of(caller.tenant).latest());
    if (base === undefined) throw new GearboxError('not_found', 'There is no knowledge base.');
    const found = await this.knowledge.search(
      caller,
      asText(base),
      parseOrRefuse(searchRequestSchema, request, 'The call'),
      origin,
    );
    return { content: [text(found as Json)], structuredContent: found };
  }

  private async runApp(caller: Caller, name: string, given: JsonObject, context: CallContext): Promise<CallToolResult> {
    const tool = appTools(caller, await this.catalog.of(caller.tenant).latest()).find(
      (candidate) => candidate.name === name,
    );
    if (!tool) throw new GearboxError('unknown_tool', `There is no tool "${name}".`);
    const planner = graphPlanner(this.engine, caller, { app: tool.app, input: tool.inputOf(given) });
    const { id, reader } = await this.runs.startStreaming(caller, planner, context.origin);
    context.gone.addEventListener('abort', () => reader.close());
    // A client cannot resume a call, and would wait for its timeout without ever learning the run's id.
    const stopListening = this.shutdown.onBegin(() => reader.close());
    if (this.shutdown.hasBegun) reader.close();
    try {
      for (let events = await reader.next(); events.length > 0 && !context.gone.aborted; events = await reader.next()) {
        for (const { name: event, json, run } of events) {
          if (run) return resultOf(run);
          if (event !== 'step.finished' && event !== 'run.waiting') continue;
          const { node, status } = parseJson(json) as { node: string; status?: string };
          // No client waits the days that an approval can take.
          if (event === 'run.waiting')
            return unfinished(id, `it waits for a person to decide the approval "${node}", or for its signal`);
          context.progress(`${node} ${status}`);
        }
        // A client that times out cancels its call, which would cancel the run.
        if (events.some((event) => event.name === 'step.started') && (await this.runs.isInLongSleep(caller, id)))
          return unfinished(id, 'it sleeps for more than a minute');
      }
      return unfinished(id, 'it is at work');
    } finally {
      stopListening();
      reader.close();
    }
  }
}
