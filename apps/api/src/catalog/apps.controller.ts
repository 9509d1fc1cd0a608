import { type Caller, Catalog, Changes, nothingServes } from '@gearbox/catalog';
import {
  type Graph,
  graphSchema,
  type ReleaseAction,
  releaseActionSchema,
  type ReleaseFigures,
  releaseSchema,
  type Saved,
  savedSchema,
  type Validation,
  validationSchema,
} from '@gearbox/contracts';
import { readRelease, RunStore } from '@gearbox/runs';
import { Controller, Param, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { Input, Route, Who } from '../http/route';
import { CatalogService } from './catalog.service';
import { sendSaved } from './change-reply';

@Controller('v1')
@ApiTags('apps')
export class AppsController {
  constructor(
    private readonly store: RunStore,
    private readonly catalog: Catalog,
    private readonly changes: Changes,
    private readonly service: CatalogService,
  ) {}

  @Route('POST', 'graphs/validate', {
    access: 'read',
    summary: 'Check a graph, and plan its stages',
    body: graphSchema,
    takesYaml: true,
    response: validationSchema,
  })
  validate(@Who() caller: Caller, @Input() graph: Graph): Promise<Validation> {
    return this.service.validate(caller, graph);
  }

  @Route('GET', 'apps/:name/release', {
    access: 'inspect',
    summary: 'Compare the stable version with the canary',
    response: releaseSchema,
  })
  async release(@Who() { tenant }: Caller, @Param('name') name: string): Promise<ReleaseFigures> {
    const catalog = this.catalog.of(tenant);
    const app = (await catalog.latest()).apps.get(name);
    if (!app) throw nothingServes(catalog.log, 'apps', name);
    return { ...(await readRelease(this.store, tenant, name, app)), draft: catalog.log.draft(name)?.version };
  }

  @Route('POST', 'apps/:name/promote', {
    access: 'configure',
    summary: 'Make the canary, or else the draft, stable; in prod, propose it',
    body: releaseActionSchema,
    mayPropose: true,
    response: savedSchema,
  })
  async promote(
    @Who() caller: Caller,
    @Param('name') name: string,
    @Input() { version }: ReleaseAction,
    @Res() reply: FastifyReply,
  ): Promise<void> {
    sendSaved(reply, await this.changes.promote(caller, name, version));
  }

  @Route('POST', 'apps/:name/rollback', {
    access: 'configure',
    summary: 'End the canary, or else go back to the stable version before',
    body: releaseActionSchema,
    response: savedSchema,
  })
  rollback(@Who() caller: Caller, @Param('name') name: string, @Input() { version }: ReleaseAction): Promise<Saved> {
    return this.changes.rollback(caller, name, version);
  }
}
