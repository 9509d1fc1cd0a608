import {
  type Caller,
  Catalog,
  Changes,
  listDeleted,
  listDrafts,
  listObjects,
  listVersions,
  readObject,
  writtenSchema,
} from '@gearbox/catalog';
import {
  canaryPercentSchema,
  type CatalogKind,
  type CatalogObject,
  catalogObjectSchema,
  GearboxError,
  type Json,
  nameSchema,
  type Page,
  type PageQuery,
  pageQuerySchema,
  parseOrRefuse,
  restoreRequestSchema,
  savedSchema,
} from '@gearbox/contracts';
import { unzipSkill } from '@gearbox/skills';
import { Controller, Param, Req, Res, type Type } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { bodyText, decodeDefinitions } from '../http/body';
import { lazyPageOf } from '../http/page';
import { type ApiRequest, mediaTypeOf } from '../http/request';
import { Filter, Input, listOf, Route, Who } from '../http/route';
import { CatalogService } from './catalog.service';
import { sendSaved } from './change-reply';

const putQuery = z.object({ canary: canaryPercentSchema.optional(), draft: z.stringbool().optional() });
const listQuery = pageQuerySchema.extend({ deleted: z.stringbool().optional() });
const appsQuery = listQuery.extend({ drafts: z.stringbool().optional() });
const deleteQuery = z.object({ force: z.stringbool().optional() });

async function definitionIn(request: ApiRequest, kind: CatalogKind): Promise<Json> {
  const mediaType = kind === 'skills' ? mediaTypeOf(request) : '';
  if (/zip|octet-stream/.test(mediaType)) return { files: unzipSkill(request.body ?? Buffer.alloc(0)) };
  const body = mediaType.endsWith('markdown') ? bodyText(request) : await decodeDefinitions(request);
  if (body === null) throw new GearboxError('invalid_request', 'The body must be a definition, not null.');
  return body;
}

function expectedVersion({ headers: { 'if-match': tag } }: ApiRequest): number | '*' | undefined {
  if (tag === undefined || tag === '*') return tag;
  const version = /^(?:W\/)?"?(\d+)"?$/.exec(tag)?.[1];
  if (!version) throw new GearboxError('precondition_failed', 'If-Match takes a version, such as "3".');
  return Number(version);
}

/** Every kind of catalog object has the same routes. */
export function objectsController(kind: CatalogKind): Type {
  const reading = kind === 'secrets' ? 'configure' : 'inspect';

  @Controller(`v1/${kind}`)
  @ApiTags(kind)
  class ObjectsController {
    constructor(
      private readonly catalog: Catalog,
      private readonly changes: Changes,
      private readonly service: CatalogService,
    ) {}

    @Route('GET', '', {
      access: reading,
      summary: `List ${kind}; with "deleted", those that can be restored`,
      query: kind === 'apps' ? appsQuery : listQuery,
      response: listOf(catalogObjectSchema),
    })
    async list(
      @Who() { tenant, role }: Caller,
      @Filter() query: z.infer<typeof appsQuery>,
    ): Promise<Page<CatalogObject>> {
      const list = query.deleted ? listDeleted : query.drafts ? listDrafts : listObjects;
      return lazyPageOf(await list(this.catalog.of(tenant), role, kind), query);
    }

    @Route('GET', ':name', { access: reading, summary: 'Read the version that serves', response: catalogObjectSchema })
    async read(
      @Who() { tenant, role }: Caller,
      @Param('name') name: string,
      @Res() reply: FastifyReply,
    ): Promise<void> {
      const object = await readObject(this.catalog.of(tenant), role, kind, name);
      void reply.header('etag', `"${object.version}"`).send(object);
    }

    @Route('GET', ':name/versions', {
      access: reading,
      summary: 'List versions with their authors and diffs, newest first',
      query: pageQuerySchema,
      response: listOf(catalogObjectSchema),
    })
    async versions(
      @Who() { tenant, role }: Caller,
      @Param('name') name: string,
      @Filter() query: PageQuery,
    ): Promise<Page<CatalogObject>> {
      return lazyPageOf(await listVersions(this.catalog.of(tenant), role, kind, name), query);
    }

    @Route('PUT', ':name', {
      access: 'configure',
      summary: 'Save a version; in prod, propose it',
      query: kind === 'apps' ? putQuery : undefined,
      headers: ['If-Match'],
      body: writtenSchema(kind),
      mayPropose: true,
      response: savedSchema,
    })
    async put(
      @Req() request: ApiRequest,
      @Param('name') name: string,
      @Filter() { canary, draft }: z.infer<typeof putQuery>,
      @Res() reply: FastifyReply,
    ): Promise<void> {
      const item = {
        kind,
        name: parseOrRefuse(nameSchema, name, 'The name'),
        body: await definitionIn(request, kind),
        canary,
        draft,
        if_version: expectedVersion(request),
      };
      sendSaved(reply, await this.service.apply(request.caller, [item]));
    }

    @Route('DELETE', ':name', {
      access: 'configure',
      summary: 'Delete it, unless it is in use',
      query: kind === 'knowledge-bases' ? deleteQuery : undefined,
      headers: ['If-Match'],
      mayPropose: true,
      response: savedSchema,
    })
    async remove(
      @Req() request: ApiRequest,
      @Param('name') name: string,
      @Filter() { force }: z.infer<typeof deleteQuery>,
      @Res() reply: FastifyReply,
    ): Promise<void> {
      const item = { kind, name, body: null, if_version: expectedVersion(request), force };
      sendSaved(reply, await this.service.apply(request.caller, [item]));
    }

    @Route('POST', ':name/restore', {
      access: 'configure',
      summary: 'Save an earlier version again',
      body: restoreRequestSchema,
      mayPropose: true,
      response: savedSchema,
    })
    async restore(
      @Who() caller: Caller,
      @Param('name') name: string,
      @Input() { version }: { version: number },
      @Res() reply: FastifyReply,
    ): Promise<void> {
      sendSaved(reply, await this.service.followUp(caller, await this.changes.restore(caller, kind, name, version)));
    }
  }
  // The OpenAPI document names operations after their class.
  return Object.defineProperty(ObjectsController, 'name', { value: kind });
}
