import { type Caller, Catalog, Changes, listChanges, readAuditTrail } from '@gearbox/catalog';
import {
  type AuditEntry,
  auditEntrySchema,
  type Change,
  type ChangeRequest,
  changeRequestSchema,
  type ChangeResult,
  changeResultSchema,
  changeSchema,
  type CopyCandidate,
  copyCandidateSchema,
  type CopyRequest,
  copyRequestSchema,
  type Page,
  type PageQuery,
  pageQuerySchema,
} from '@gearbox/contracts';
import { Controller, Param, Res } from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import type { z } from 'zod';
import { lazyPageOf } from '../http/page';
import { Filter, Input, listOf, Route, Who } from '../http/route';
import { CatalogService } from './catalog.service';
import { sendChange } from './change-reply';

const candidatesQuery = copyRequestSchema.pick({ from: true });
const changesQuery = pageQuerySchema.extend({ status: changeSchema.shape.status.optional() });

@Controller('v1')
export class ChangesController {
  constructor(
    private readonly catalog: Catalog,
    private readonly changes: Changes,
    private readonly service: CatalogService,
  ) {}

  @Route('POST', 'changes', {
    access: 'configure',
    summary: 'Check and apply several changes together; in prod, propose them',
    body: changeRequestSchema,
    takesYaml: true,
    mayPropose: true,
    response: changeResultSchema,
  })
  async apply(
    @Who() caller: Caller,
    @Input() { items, dry_run }: ChangeRequest,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    sendChange(reply, await this.service.apply(caller, items, dry_run));
  }

  @Route('POST', 'changes/copy', {
    access: 'configure',
    summary: "Copy objects from another of the workspace's environments",
    body: copyRequestSchema,
    mayPropose: true,
    response: changeResultSchema,
  })
  async copy(@Who() caller: Caller, @Input() body: CopyRequest, @Res() reply: FastifyReply): Promise<void> {
    sendChange(reply, await this.service.followUp(caller, await this.changes.copy(caller, body)));
  }

  @Route('GET', 'changes/copy', {
    access: 'configure',
    summary: 'List what another environment has to copy',
    query: candidatesQuery,
    response: listOf(copyCandidateSchema),
  })
  async candidates(@Who() caller: Caller, @Filter() { from }: Pick<CopyRequest, 'from'>): Promise<Page<CopyCandidate>> {
    return { items: await this.changes.candidates(caller, from), next: null };
  }

  @Route('GET', 'changes', {
    access: 'inspect',
    summary: 'List changes with their diffs, newest first',
    query: changesQuery,
    response: listOf(changeSchema),
  })
  async list(@Who() caller: Caller, @Filter() query: z.infer<typeof changesQuery>): Promise<Page<Change>> {
    return lazyPageOf(await listChanges(this.catalog.of(caller.tenant), caller.role, query.status), query);
  }

  @Route('POST', 'changes/:id/approve', {
    access: 'configure',
    summary: "Approve another admin's change",
    response: changeResultSchema,
  })
  approve(@Who() caller: Caller, @Param('id') id: string): Promise<ChangeResult> {
    return this.service.approve(caller, id);
  }

  @Route('POST', 'changes/:id/reject', {
    access: 'configure',
    summary: 'Reject a change',
    response: changeSchema.pick({ id: true, status: true }),
  })
  async reject(@Who() caller: Caller, @Param('id') id: string): Promise<Pick<Change, 'id' | 'status'>> {
    await this.changes.reject(caller, id);
    return { id, status: 'rejected' };
  }

  @Route('GET', 'audit', {
    access: 'inspect',
    summary: 'List who did what to the catalog, the keys and approvals, newest first',
    query: pageQuerySchema,
    response: listOf(auditEntrySchema),
  })
  audit(@Who() caller: Caller, @Filter() query: PageQuery): Promise<Page<AuditEntry>> {
    return readAuditTrail(this.catalog.of(caller.tenant), caller, query);
  }
}
