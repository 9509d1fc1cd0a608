import {
  type ApiDefinition,
  type Ask,
  type AskFrame,
  type AuditEntry,
  type CatalogKind,
  type ChangeRequest,
  type ChangeResult,
  Firings,
  type Graph,
  type Identity,
  type OfferedTool,
  type Page,
  type PageQuery,
  type Pool,
  type SourceTools,
  type Trace,
  type UsageGroup,
  type UsageQuery,
  type UsageRow,
  type Validation,
} from '@gearbox/contracts';
import { parseJson } from '@gearbox/contracts/json-text';
import { AppsClient, CatalogClient } from './catalog';
import { ChangesClient } from './changes';
import { FilesClient } from './files';
import { GatewayClient } from './gateway';
import { KeysClient } from './keys';
import { KnowledgeClient } from './knowledge';
import { RunsClient } from './runs';
import { TestsClient } from './tests';
import { type CallOptions, type ClientOptions, messagesOf, throwCutOff, Transport } from './transport';
import { ConversationsClient, UsersClient } from './users';

export type {
  AppsClient,
  CatalogClient,
  Definitions,
  GuardOptions,
  ReleaseOptions,
  SaveOptions,
  Stored,
  StoredVersion,
  Written,
} from './catalog';
export type { FilesClient } from './files';
export type { ChatProtocol, GatewayClient } from './gateway';
export type { KnowledgeClient, UploadOptions } from './knowledge';
export type { StartOptions } from './runs';
export type { TestRun, TestsClient } from './tests';
export type { ConversationsClient, UsersClient } from './users';

/** An entry of OpenAI's model list. Its `id` is a model's name, or `app/NAME`. */
export interface ListedModel {
  id: string;
  owned_by: string;
}

type UsageBy = UsageGroup | [UsageGroup, UsageGroup, ...UsageGroup[]];
type UsageFilter<By> = Partial<Omit<UsageQuery<By>, 'format'>>;

/** The Gearbox API, for Node and browsers. */
export class Gearbox {
  readonly runs: RunsClient;
  readonly apps: AppsClient;
  readonly tests: TestsClient;
  readonly changes: ChangesClient;
  readonly keys: KeysClient;
  readonly files: FilesClient;
  readonly gateway: GatewayClient;
  readonly users: UsersClient;
  readonly conversations: ConversationsClient;
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
    this.runs = new RunsClient(this.transport);
    this.apps = new AppsClient(this.transport);
    this.tests = new TestsClient(this.transport, this.runs);
    this.changes = new ChangesClient(this.transport);
    this.gateway = new GatewayClient(this.transport);
    this.files = new FilesClient(this.transport);
    this.keys = new KeysClient(this.transport);
    this.users = new UsersClient(this.transport);
    this.conversations = new ConversationsClient(this.transport);
  }

  /** The catalog's objects of one kind. */
  catalog<Kind extends CatalogKind>(kind: Kind): CatalogClient<Kind> {
    return new CatalogClient(this.transport, kind);
  }

  /** The documents and the search of one knowledge base. */
  knowledge(name: string): KnowledgeClient {
    return new KnowledgeClient(this.transport, name);
  }

  /** A trigger's latest ticks or deliveries, and when it fires next. */
  firings(trigger: string, query: Partial<PageQuery> = {}, options?: CallOptions): Promise<Firings> {
    return this.transport.json('GET', `/v1/triggers/${encodeURIComponent(trigger)}/firings`, { ...options, query });
  }

  /** Checks and saves several catalog objects together. */
  apply(json: ChangeRequest, options?: CallOptions): Promise<ChangeResult> {
    return this.transport.json('POST', '/v1/changes', { ...options, json });
  }

  validate(json: Graph, options?: CallOptions): Promise<Validation> {
    return this.transport.json('POST', '/v1/graphs/validate', { ...options, json, isRepeatable: true });
  }

  /** The tools on offer. With `refresh`, the servers are asked first, and an admin is told which were `silent`. */
  tools(
    query: Partial<PageQuery> & { refresh?: boolean } = {},
    options?: CallOptions,
  ): Promise<Page<OfferedTool> & { warnings?: string[]; silent?: string[] }> {
    return this.transport.json('GET', '/v1/tools', { ...options, query });
  }

  /** All that a saved server or API has, by its name, or all that an API's definition would have. */
  toolsOf(source: string | ApiDefinition, options?: CallOptions): Promise<SourceTools> {
    return typeof source === 'string'
      ? this.transport.json('GET', `/v1/tools/${encodeURIComponent(source)}`, options)
      : this.transport.json('POST', '/v1/tools/import', { ...options, json: source, isRepeatable: true });
  }

  async models(options?: CallOptions): Promise<ListedModel[]> {
    return (await this.transport.json<{ data: ListedModel[] }>('GET', '/v1/models', options)).data;
  }

  /** Whose key this is, and where it acts. */
  me(options?: CallOptions): Promise<Identity> {
    return this.transport.json('GET', '/v1/me', options);
  }

  /** Who did what to the catalog, the keys and approvals, newest first. */
  audit(query: Partial<PageQuery> = {}, options?: CallOptions): Promise<Page<AuditEntry>> {
    return this.transport.json('GET', '/v1/audit', { ...options, query });
  }

  /** With `node`, only the spans at and below it. */
  trace(traceId: string, { node, ...options }: CallOptions & { node?: string } = {}): Promise<Trace> {
    return this.transport.json('GET', `/v1/traces/${encodeURIComponent(traceId)}`, { ...options, query: { node } });
  }

  /** With a list as `by`, each row's `key` is a list too. */
  async usage<By extends UsageBy = UsageGroup>(
    filter: UsageFilter<By> = {},
    options?: CallOptions,
  ): Promise<UsageRow<By extends UsageGroup ? string : string[]>[]> {
    const query = { ...filter, by: filter.by?.toString() };
    return (await this.transport.json<Page<never>>('GET', '/v1/usage', { ...options, query })).items;
  }

  usageCsv(filter: UsageFilter<UsageBy> = {}, options?: CallOptions): Promise<string> {
    const query = { ...filter, by: filter.by?.toString(), format: 'csv' };
    return this.transport.text('GET', '/v1/usage', { ...options, query });
  }

  /** Steps waiting or running in each pool, over all workspaces. */
  backlog(options?: CallOptions): Promise<Record<Pool, number>> {
    return this.transport.json('GET', '/metrics/backlog', options);
  }

  async webhookSecret(options?: CallOptions): Promise<string> {
    return (await this.transport.json<{ secret: string }>('GET', '/v1/webhook-secret', options)).secret;
  }

  /** An answer from one of the three gears. Leaving the loop cancels it. */
  async *ask(json: Ask, options?: CallOptions): AsyncGenerator<AskFrame> {
    for await (const { data } of messagesOf(await this.transport.send('POST', '/v1/ask', { ...options, json }))) {
      const frame = parseJson(data) as AskFrame;
      yield frame;
      if ('done' in frame) return;
    }
    throwCutOff(options);
  }
}
