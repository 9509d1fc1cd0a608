import type { Caller } from '@gearbox/catalog';
import {
  chunkSchema,
  type DocumentChunk,
  documentIdSchema,
  documentQuerySchema,
  documentSchema,
  documentVersionSchema,
  type IndexStatus,
  indexStatusSchema,
  type KnowledgeDocument,
  type KnowledgeDocumentVersion,
  LIMITS,
  type Page,
  type PageQuery,
  pageQuerySchema,
  parseOrRefuse,
  restoreRequestSchema,
  runSchema,
  type SearchRequest,
  searchRequestSchema,
  type SearchResult,
  searchResultSchema,
} from '@gearbox/contracts';
import { imageMediaType } from '@gearbox/knowledge';
import { Controller, Param, Req, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes, ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { subtle } from 'node:crypto';
import { z } from 'zod';
import { fileBody } from '../http/body';
import type { ApiRequest } from '../http/request';
import { Filter, Input, listOf, Route, Who } from '../http/route';
import { RunResponder } from '../runs/run-responder';
import { DocumentsService } from './documents.service';
import { IndexUpkeep } from './index-upkeep';
import { KnowledgeService, type Upload } from './knowledge.service';

// Strict, because a misspelt "groups" would publish a document to everyone.
const runQuery = z.strictObject({ wait: z.coerce.number().min(0).max(3600).optional() });
const uploadQuery = documentQuerySchema.extend(runQuery.shape);
const STARTS_RUN = {
  access: 'configure',
  status: 202,
  headers: ['Idempotency-Key'],
  response: runSchema,
  bodyBytes: LIMITS.uploadBytes,
} as const;
const CLEARED = { title: '', url: '', groups: [], metadata: {} };
const BYTES = { schema: { type: 'string', format: 'binary' } };

@Controller('v1/knowledge-bases/:kb')
@ApiTags('knowledge')
export class KnowledgeController {
  constructor(
    private readonly service: KnowledgeService,
    private readonly documents: DocumentsService,
    private readonly upkeep: IndexUpkeep,
    private readonly responder: RunResponder,
  ) {}

  @Route('PUT', 'documents/:id', {
    ...STARTS_RUN,
    summary: 'Ingest a file as a new version of a document',
    query: uploadQuery,
  })
  @ApiConsumes('application/octet-stream')
  @ApiBody(BYTES)
  async put(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('kb') base: string,
    @Param('id') id: string,
    @Filter() { wait: _wait, ...named }: z.infer<typeof uploadQuery>,
  ): Promise<void> {
    const bytes = fileBody(request);
    // Unlike createHash, this does not hold up the event loop on a large file.
    const sha256 = Buffer.from(await subtle.digest('SHA-256', bytes)).toString('hex');
    // Elsewhere an empty parameter is one that was not given. Here it clears what is stored.
    const cleared = Object.entries(CLEARED).filter(([name]) => request.query[name] === '');
    const document = {
      id: parseOrRefuse(documentIdSchema, id, 'The id'),
      ...Object.fromEntries(cleared),
      ...named,
      sha256,
    };
    return this.ingest(request, reply, base, { document }, bytes);
  }

  @Route('POST', 'documents', {
    ...STARTS_RUN,
    summary: 'Ingest NDJSON lines of {id, title?, text, url?, groups?, metadata?}',
    query: runQuery,
  })
  @ApiConsumes('application/x-ndjson')
  @ApiBody(BYTES)
  post(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('kb') base: string,
    @Filter() _query: unknown,
  ): Promise<void> {
    return this.ingest(request, reply, base, {}, fileBody(request));
  }

  @Route('GET', 'documents', {
    access: 'read',
    summary: 'List documents by id',
    query: pageQuerySchema,
    response: listOf(documentSchema),
  })
  list(@Who() caller: Caller, @Param('kb') base: string, @Filter() query: PageQuery): Promise<Page<KnowledgeDocument>> {
    return this.documents.list(caller, base, query);
  }

  @Route('GET', 'documents/:id', { access: 'read', summary: 'Read the status of a document', response: documentSchema })
  read(@Who() caller: Caller, @Param('kb') base: string, @Param('id') id: string): Promise<KnowledgeDocument> {
    return this.documents.read(caller, base, id);
  }

  @Route('DELETE', 'documents/:id', { access: 'configure', status: 204, summary: 'Delete a document' })
  remove(@Who() caller: Caller, @Param('kb') base: string, @Param('id') id: string): Promise<void> {
    return this.documents.delete(caller, base, id);
  }

  @Route('GET', 'documents/:id/versions', {
    access: 'read',
    summary: "List a document's last five versions, newest first",
    response: listOf(documentVersionSchema),
  })
  versions(
    @Who() caller: Caller,
    @Param('kb') base: string,
    @Param('id') id: string,
  ): Promise<Page<KnowledgeDocumentVersion>> {
    return this.documents.versions(caller, base, id);
  }

  @Route('POST', 'documents/:id/restore', {
    access: 'configure',
    status: 202,
    headers: ['Idempotency-Key'],
    summary: 'Ingest a copy of an earlier version as a new one',
    query: runQuery,
    body: restoreRequestSchema,
    response: runSchema,
  })
  restore(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('kb') base: string,
    @Param('id') id: string,
    @Input() { version }: { version: number },
  ): Promise<void> {
    return this.ingest(request, reply, base, { document: { id }, restores: version });
  }

  @Route('GET', 'documents/:id/chunks', {
    access: 'read',
    summary: 'List the chunks of the version that serves',
    query: pageQuerySchema,
    response: listOf(chunkSchema),
  })
  chunks(
    @Who() caller: Caller,
    @Param('kb') base: string,
    @Param('id') id: string,
    @Filter() query: PageQuery,
  ): Promise<Page<DocumentChunk>> {
    return this.documents.chunks(caller, base, id, query);
  }

  @Route('GET', 'documents/:id/images/:name', { access: 'read', summary: 'Read a picture that a chunk refers to' })
  async image(
    @Who() caller: Caller,
    @Res() reply: FastifyReply,
    @Param('kb') base: string,
    @Param('id') id: string,
    @Param('name') name: string,
  ): Promise<void> {
    const bytes = await this.documents.image(caller, base, id, name);
    void reply.type(imageMediaType(name)).header('x-content-type-options', 'nosniff').send(bytes);
  }

  @Route('POST', 'search', {
    access: 'read',
    summary: 'Search by keywords and, with a model, by meaning',
    body: searchRequestSchema,
    response: searchResultSchema,
  })
  search(
    @Req() request: ApiRequest,
    @Res({ passthrough: true }) reply: FastifyReply,
    @Param('kb') base: string,
    @Input() body: SearchRequest,
  ): Promise<SearchResult> {
    return this.service.search(request.caller, base, body, this.responder.originOf(request, reply));
  }

  @Route('GET', 'index', {
    access: 'inspect',
    summary: 'Show the live index, and any being built',
    response: indexStatusSchema,
  })
  index(@Who() caller: Caller, @Param('kb') base: string): Promise<IndexStatus> {
    return this.service.indexStatus(caller, base);
  }

  @Route('POST', 'rebuild', {
    access: 'configure',
    status: 202,
    headers: ['Idempotency-Key'],
    summary: 'Build a new index beside the live one',
    query: runQuery,
    response: runSchema,
  })
  rebuild(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('kb') base: string): Promise<void> {
    return this.responder.start(request, reply, (snapshot, runId) => this.upkeep.planRebuild(snapshot, base, runId));
  }

  private ingest(
    request: ApiRequest,
    reply: FastifyReply,
    base: string,
    what: Pick<Upload, 'document' | 'restores'>,
    bytes: Buffer = Buffer.alloc(0),
  ): Promise<void> {
    const upload = { knowledge_base: base, content_type: request.headers['content-type'] ?? '', ...what };
    return this.responder.start(request, reply, this.service.ingestionPlanner(upload, bytes));
  }
}
