import type { Vault } from '@gearbox/catalog';
import { GearboxError, messageOf, stringifyJson, type Tenant } from '@gearbox/contracts';
import type { Outbound } from '@gearbox/platform';
import { Webhook } from 'standardwebhooks';
import type { Engine } from '../engine/engine';
import type { RunContext, RunObserver } from '../engine/run-context';
import { stateOf } from '../engine/tasks';
import { RunView } from '../reading/run-view';
import type { Timer } from '../store/keys';
import { field, type RunState, type StoredDelivery } from '../store/records';

/** Shorter than a timer's lease, so that no two workers deliver at once. */
const TIMEOUT_MS = 8000;
const RETRY_SECONDS = [1, 5, 30, 300, 1800, 7200, 18_000, 36_000];
/** A secret of this name replaces the one that Gearbox derives. */
const SECRET_NAME = 'webhook';

export const derivedWebhookSecret = (vault: Vault, tenant: Tenant): string =>
  `whsec_${Buffer.from(vault.sign(`webhook ${tenant}`), 'base64url').toString('base64')}`;

/** Takes the place of any delivery that is still pending, as its body is the run as it is when it is sent. */
function schedule({ tx, header, epoch }: RunContext, event: 'finished' | 'waiting'): void {
  if (!(header.webhook?.on ?? (header.webhook ? ['finished'] : [])).includes(event)) return;
  // Ending a run ends its epoch, so the message of an ending is named for the next.
  const id = event === 'finished' ? `${epoch + 1}` : `${epoch}_${tx.now}`;
  tx.write(field.delivery, { id, status: 'pending', attempts: 0, last_error: null } satisfies StoredDelivery);
  tx.setTimer('webhook', tx.now, id);
}

export const WEBHOOKS: RunObserver = {
  runWaiting: (run) => schedule(run, 'waiting'),
  runEnded: (run) => schedule(run, 'finished'),
};

/** Whether the run is still as it was when this delivery was scheduled: at that ending, or waiting in that epoch. */
function isCurrent(id: string, { end, waits = [] }: RunState, epoch: number): boolean {
  return end ? id === `${epoch}` : waits.some(({ showsWaiting }) => showsWaiting) && id.startsWith(`${epoch}_`);
}

/** Sends the run's latest webhook again, under the same id. */
export async function resendWebhook(run: RunContext): Promise<void> {
  const { tx, epoch } = run;
  const delivery = await tx.read<StoredDelivery>(field.delivery);
  if (!delivery) throw new GearboxError('conflict', 'This run has not sent a webhook.');
  if (!isCurrent(delivery.id, await stateOf(run), epoch))
    throw new GearboxError('conflict', 'The run has moved on since its latest webhook, so that cannot be sent again.');
  tx.write(field.delivery, { ...delivery, status: 'pending', attempts: 0 } satisfies StoredDelivery);
  tx.setTimer('webhook', tx.now, delivery.id);
}

function signerFor(secret: string): Webhook {
  if (!secret.startsWith('whsec_')) return new Webhook(Buffer.from(secret), { format: 'raw' });
  try {
    return new Webhook(secret);
  } catch {
    throw new Error(`the secret "${SECRET_NAME}" begins with whsec_, so the rest of it must be base64`);
  }
}

async function post({ catalog }: Engine, outbound: Outbound, view: RunView, deliveryId: string): Promise<number> {
  const { tenant, id: runId, webhook } = view.header;
  const { url, trusted, body: wanted } = webhook as NonNullable<typeof webhook>;
  const secret = (await catalog.of(tenant).findSigningKey(SECRET_NAME)) ?? derivedWebhookSecret(catalog.vault, tenant);
  const run = await view.whole();
  // A run that has not succeeded has no output, and a bare null would pass for one.
  const body = stringifyJson(wanted === 'output' && run.status === 'succeeded' ? run.output : run);
  const [id, now] = [`msg_${runId}_${deliveryId}`, new Date()];
  const response = await outbound.fetch(trusted)(url, {
    method: 'POST',
    headers: {
      'content-type': 'application/json',
      'gearbox-run-id': runId,
      'gearbox-run-status': run.status,
      'webhook-id': id,
      'webhook-timestamp': String(Math.floor(now.getTime() / 1000)),
      'webhook-signature': signerFor(secret).sign(id, now, body),
    },
    body,
    redirect: 'manual',
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  await response.body?.cancel();
  return response.status;
}

/** `fetch` says only that it failed. Its cause's message may name the proxy, so the code stands for it. */
function faultOf(error: Error): string {
  const { code } = (error.cause ?? {}) as { code?: string };
  return code ? `it could not be reached (${code})` : messageOf(error);
}

/** Makes one attempt at a delivery, unless a later event of the run has superseded it. */
export async function deliverWebhook(
  engine: Engine,
  outbound: Outbound,
  { subject: id, ...address }: Timer,
): Promise<void> {
  const view = await RunView.read(engine.store, address);
  const isWanted = (await view.delivery())?.id === id && isCurrent(id, view.state, view.counters.epoch);
  const answer = isWanted ? await post(engine, outbound, view, id).catch(faultOf) : undefined;
  const fault =
    typeof answer !== 'number' ? answer : answer >= 200 && answer < 300 ? undefined : `it answered ${answer}`;
  if (fault)
    engine.services.log.warn(
      { trace_id: view.header.traceId, run_id: address.id, fault },
      'could not deliver a webhook',
    );

  await engine.change(address, async ({ tx }) => {
    tx.clearTimer('webhook', id);
    const before = await tx.read<StoredDelivery>(field.delivery);
    if (before?.id !== id) return;
    if (!isWanted) return tx.write(field.delivery, undefined);
    // 410 is how a receiver asks not to be called again.
    const waitSeconds = fault && answer !== 410 ? RETRY_SECONDS[before.attempts] : undefined;
    if (waitSeconds) tx.setTimer('webhook', tx.now + waitSeconds * 1000, id);
    const status = waitSeconds ? 'pending' : fault ? 'failed' : 'delivered';
    tx.write(field.delivery, {
      id,
      status,
      attempts: before.attempts + 1,
      last_error: fault ?? null,
    } satisfies StoredDelivery);
  });
}
