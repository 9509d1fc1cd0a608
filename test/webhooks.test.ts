import { Webhook } from 'standardwebhooks';
import { sendJson, startWireServer, type WireRequest, type WireServer } from './doubles/wire-server';
import type { Api, Body } from './support/api';
import { api, useStack } from './support/fixtures';
import { llm, say } from './support/nodes';
import { until } from './support/processes';

useStack();
let receiver: WireServer;
let received: WireRequest<Body>[];
let statuses: number[];

beforeAll(async () => {
  receiver = await startWireServer<Body>((request, response) => {
    received.push(request);
    sendJson(response, statuses.shift() ?? 200, {});
  });
});
afterAll(() => receiver.stop());
beforeEach(() => void ([received, statuses] = [[], []]));

const deliveryOf = (id: string, status: string) =>
  until(async () => [(await api.get(`/v1/runs/${id}`)).delivery].find((delivery) => delivery.status === status));

test('an app’s webhook hears that a run waits and then gets its output, and a replay sends none', async () => {
  const webhook = { url: receiver.origin, on: ['waiting', 'finished'], body: 'output' };
  await api.put('/v1/apps/ask', {
    webhook,
    nodes: [{ id: 'ok', type: 'approval', prompt: '?' }, say('a', 'Yes', ['ok'])],
    output: { text: '{{ a }}' },
  });
  const { id } = await (await api.withKey({ role: 'runner' })).run({ app: 'ask' });
  await deliveryOf(id, 'delivered');
  await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
  await until(() => received.length === 2);
  expect(received).toMatchObject([
    { body: { id, status: 'waiting' } },
    { body: { text: 'Yes' }, headers: { 'gearbox-run-id': id, 'gearbox-run-status': 'succeeded' } },
  ]);
  expect(received[0]!.headers['webhook-id']).not.toBe(received[1]!.headers['webhook-id']);
  expect(await api.post(`/v1/runs/${id}/replay?wait=50`, { live_models: true })).not.toHaveProperty('delivery');
});

test('a delivery whose connection breaks says why', async () => {
  const rude = await startWireServer((_request, response) => void response.destroy());
  const { id } = await api.runGraph([say('a', 'x')], {}, { webhook: rude.origin });
  const fault = await until(async () => (await api.get(`/v1/runs/${id}`)).delivery.last_error).finally(rude.stop);
  expect(fault).toBe('it could not be reached (UND_ERR_SOCKET)');
});

test('a run shows how its delivery went, and it can be sent again under the same id', async () => {
  statuses = [500, 410];
  const { id } = await api.runGraph([llm('a', '{{ input.missing }}')], {}, { webhook: receiver.origin });
  expect(await deliveryOf(id, 'failed')).toEqual({ status: 'failed', attempts: 2, last_error: 'it answered 410' });
  expect((await api.request('POST', `/v1/runs/${id}/webhook`)).status).toBe(202);
  expect(await deliveryOf(id, 'delivered')).toEqual({ status: 'delivered', attempts: 1, last_error: null });
  expect(new Set(received.map(({ headers }) => headers['webhook-id'])).size).toBe(1);
  expect((await api.request('POST', `/v1/runs/${(await api.runGraph([say('a', 'x')])).id}/webhook`)).status).toBe(409);
});

test('a webhook that the run has moved on from is not sent again, and its record stays', async () => {
  const webhook = { url: receiver.origin, on: ['waiting'] };
  const { id } = await api.runGraph([{ id: 'ok', type: 'approval', prompt: '?' }], {}, { webhook });
  const resend = () => api.request('POST', `/v1/runs/${id}/webhook`);
  await deliveryOf(id, 'delivered');
  expect((await resend()).status).toBe(202);
  await deliveryOf(id, 'delivered');
  await api.post(`/v1/runs/${id}/approvals/ok`, { approved: true });
  expect((await resend()).status).toBe(409);
  expect([(await api.wait(id)).delivery?.status, received.length]).toEqual(['delivered', 2]);
});

test('a line break after the signing key is no part of it', async () => {
  await api.put('/v1/secrets/webhook', { value: 'our own key\n' });
  await deliveryOf((await api.runGraph([say('a', 'x')], {}, { webhook: receiver.origin })).id, 'delivered');
  const { body, headers } = received[0]!;
  const verifier = new Webhook(Buffer.from('our own key'), { format: 'raw' });
  expect(verifier.verify(JSON.stringify(body), headers as Record<string, string>)).toEqual(body);
});

test('a signing key that cannot be used is named', async () => {
  await api.put('/v1/secrets/webhook', { value: 'whsec_my-own-secret' });
  const { id } = await api.runGraph([say('a', 'x')], {}, { webhook: receiver.origin });
  const fault = await until(async () => (await api.get(`/v1/runs/${id}`)).delivery.last_error);
  await api.call('DELETE', `/v1/runs/${id}`);
  expect(fault).toBe('the secret "webhook" begins with whsec_, so the rest of it must be base64');
});

test('a URL with a password, to which nothing could be delivered, is refused', async () => {
  const url = receiver.origin.replace('//', '//shop:hunter2@');
  for (const webhook of [url, { url }]) {
    const { body } = await api.request('POST', '/v1/runs', { graph: { nodes: [say('a', 'x')] }, webhook });
    expect(body.detail).toContain('cannot hold a user or a password');
  }
});

test('only the operator gives an app a webhook on a private network', async () => {
  const admin = await api.withKey({ role: 'admin' });
  expect((await admin.request('PUT', '/v1/apps/a', { webhook: receiver.origin, nodes: [say('a', 'x')] })).status).toBe(
    403,
  );
});

test('a viewer is shown no webhook’s URL, which is often a secret', async () => {
  const url = `${receiver.origin}/T0/hunter2`;
  const nodes = [say('a', 'x')];
  await api.put('/v1/apps/a', { webhook: url, nodes });
  await api.put('/v1/apps/a', { webhook: { url, body: 'output' }, nodes });
  await api.put('/v1/apps/a?draft=true', { webhook: `${url}/next`, nodes });
  await api.put('/v1/apps/gone', { webhook: url, nodes });
  await api.call('DELETE', '/v1/apps/gone');
  const runs = [await api.run({ app: 'a', version: 1 }), await api.run({ graph: { webhook: url, nodes } })];
  const viewer = await api.withKey({ role: 'viewer' });
  const shows = async (reader: Api, path: string) => [path, JSON.stringify(await reader.get(path)).includes('hunter2')];
  for (const path of ['apps', 'apps/a', 'apps/a/versions', 'apps?drafts=true', 'apps?deleted=true', 'changes']) {
    expect(await shows(api, `/v1/${path}`)).toEqual([`/v1/${path}`, true]);
    expect(await shows(viewer, `/v1/${path}`)).toEqual([`/v1/${path}`, false]);
  }
  for (const { id } of runs) {
    await deliveryOf(id, 'delivered');
    for (const path of [`/v1/runs/${id}`, `/v1/runs/${id}/steps`, `/v1/traces/${id}`])
      expect(await shows(viewer, path)).toEqual([path, false]);
  }

  const { body } = await viewer.get('/v1/apps/a');
  expect(body.webhook).toEqual({ url: 'https://hidden.invalid/', body: 'output' });
  expect((await api.request('PUT', '/v1/apps/a', body)).body.detail).toContain("with an admin's key");
});
