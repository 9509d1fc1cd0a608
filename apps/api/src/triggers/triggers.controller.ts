import { type Caller, Catalog } from '@gearbox/catalog';
import {
  type Firings,
  firingsSchema,
  GearboxError,
  isJsonObject,
  type Json,
  jsonSchema,
  type PageQuery,
  pageQuerySchema,
  type Tenant,
} from '@gearbox/contracts';
import { Triggers } from '@gearbox/runs';
import { Controller, Param, Req } from '@nestjs/common';
import { z } from 'zod';
import { readJson } from '../http/body';
import { decodeDelivery } from '../http/delivery';
import { pageOf } from '../http/page';
import { type ApiRequest, mediaTypeOf, single } from '../http/request';
import { Filter, Route, Who } from '../http/route';
import { SENDERS } from './senders';

/** They would end up in a run's input, which viewers read. */
const SECRET_HEADER = /authorization|cookie|signature|token|secret|password|jwt|api[-_]?key/;

/** GitHub can send its JSON as the field of a form. */
async function bodyOf(request: ApiRequest, verify: string): Promise<Json> {
  const body = await decodeDelivery(request);
  const isWrapped = verify === 'github' && mediaTypeOf(request).endsWith('urlencoded');
  return isWrapped && isJsonObject(body) && typeof body.payload === 'string' ? readJson(body.payload) : body;
}

@Controller()
export class TriggersController {
  constructor(
    private readonly catalog: Catalog,
    private readonly triggers: Triggers,
  ) {}

  @Route('GET', 'v1/triggers/:name/firings', {
    access: 'inspect',
    summary: "List a trigger's latest firings, newest first",
    query: pageQuerySchema,
    response: firingsSchema,
  })
  async firings(@Who() { tenant }: Caller, @Param('name') name: string, @Filter() query: PageQuery): Promise<Firings> {
    const { all, nextAt } = await this.triggers.firings({ tenant, name });
    return { ...pageOf(all, query), next_at: nextAt };
  }

  @Route('POST', 'hooks/:workspace/:environment/:name', {
    access: 'open',
    ignoresQuery: true,
    summary: 'Deliver a signed webhook to a trigger',
    status: 202,
    body: jsonSchema,
    response: z.object({ run_id: z.string().nullable() }),
  })
  async deliver(@Req() request: ApiRequest): Promise<{ run_id: string | null }> {
    const { workspace, environment, name = '' } = request.params;
    const address = { tenant: `${workspace}/${environment}` as Tenant, name };
    const trigger = await this.triggers.find(address);
    if (!trigger.webhook) throw new GearboxError('not_found', `There is no trigger "${name}".`);
    const { verify, key_alias } = trigger.webhook;
    const secret = await this.catalog.of(address.tenant).findSigningKey(key_alias);
    if (!secret) await this.triggers.skip(address, `not_found: There is no secret "${key_alias}".`);

    const entries = Object.entries(request.headers).map(([header, value]) => [header, single(value) ?? ''] as const);
    const headers = Object.fromEntries(entries);
    if (!secret || !SENDERS[verify].isSigned(headers, request.body ?? Buffer.alloc(0), secret))
      throw new GearboxError('unauthorized', 'The signature is missing, wrong or too old.');
    if (verify === 'github' && headers['x-github-event'] === 'ping') return { run_id: null };

    const body = await bodyOf(request, verify);
    const shown = entries.filter(([header, value]) => !SECRET_HEADER.test(header) && !value.includes(secret));
    const values = { body, headers: Object.fromEntries(shown) };
    const id = SENDERS[verify].idOf(headers, body) || undefined;
    return { run_id: await this.triggers.fire(address, trigger, { id, values }) };
  }
}
