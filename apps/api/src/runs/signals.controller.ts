import { jsonSchema, LIMITS } from '@gearbox/contracts';
import { Runs, type Signal } from '@gearbox/runs';
import { Controller, Param, Req } from '@nestjs/common';
import { decodeDelivery } from '../http/delivery';
import { type ApiRequest, single } from '../http/request';
import { Route } from '../http/route';

const SIGNAL_ROUTE = {
  status: 202,
  headers: ['Idempotency-Key'],
  body: jsonSchema,
  bodyBytes: LIMITS.signalBytes,
} as const;

const signalOf = async (request: ApiRequest, name: string): Promise<Signal> => ({
  name,
  body: await decodeDelivery(request),
  idempotencyKey: single(request.headers['idempotency-key']) || undefined,
});

@Controller('v1')
export class SignalsController {
  constructor(private readonly runs: Runs) {}

  @Route('POST', 'runs/:id/signals/:name', { ...SIGNAL_ROUTE, access: 'run', summary: 'Send a run a signal' })
  async send(@Req() request: ApiRequest, @Param('id') id: string, @Param('name') name: string): Promise<object> {
    await this.runs.signal(request.caller, id, await signalOf(request, name));
    return {};
  }

  @Route('POST', 'signals/:token/:name', {
    ...SIGNAL_ROUTE,
    access: 'open',
    ignoresQuery: true,
    summary: 'Send a signal to the URL that run.signal_url gave',
  })
  async sendWithToken(
    @Req() request: ApiRequest,
    @Param('token') token: string,
    @Param('name') name: string,
  ): Promise<object> {
    await this.runs.signalWithToken(token, await signalOf(request, name));
    return {};
  }
}
