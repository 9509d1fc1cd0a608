import { createHmac, randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Webhook } from 'standardwebhooks';
import { scheduleOf } from '../libs/catalog/src/schedule';
import { Api, type Body } from './support/api';
import { api, stack, useStack } from './support/fixtures';
import { stopProcess, until } from './support/processes';

useStack({ models: [] });

const SECRET = `whsec_${Buffer.from('a secret of 24 letters..').toString('base64')}`;
const EVERY_SECOND = '* * * * * *';

beforeEach(async () => {
  await api.put('/v1/secrets/hook', { value: SECRET });
  await api.put('/v1/apps/echo', { nodes: [{ id: 'v', type: 'value', value: '{{ input }}' }] });
  await api.put('/v1/apps/held', { nodes: [{ id: 'w', type: 'wait', signal: 'go' }] });
});
afterEach(() => api.request('DELETE', '/v1/triggers/t'));

const save = (trigger: object) => api.put('/v1/triggers/t', { app: 'echo', ...trigger });
const firings = async (): Promise<Body[]> => (await api.get('/v1/triggers/t/firings?limit=1000')).items.reverse();
const fired = (count: number) => until(() => firings().then((all) => (all.length >= count ? all : undefined)));
const gaps = (all: Body[]) => all.slice(1).map(({ at }, index) => Date.parse(at) - Date.parse(all[index].at));

describe('a schedule', () => {
  test('makes one run a tick with two workers, and one for all that an outage missed', async () => {
    await stack.startWorker();
    await save({ cron: EVERY_SECOND, overlap: 'allow', input: { at: '{{ scheduled_at }}' } });
    expect(new Set(gaps(await fired(3)))).toEqual(new Set([1000]));
    await Promise.all([...stack.workers].map((worker) => stopProcess(worker)));
    const before = (await firings()).length;
    await sleep(4000);
    await stack.startWorker();
    await fired(before + 3);
    await save({ cron: EVERY_SECOND, enabled: false });
    await sleep(1000);
    const all = await firings();
    expect(gaps(all).filter((gap) => gap !== 1000)).toEqual([expect.any(Number)]);
    const { items } = await api.get('/v1/runs?trigger=t&limit=1000');
    expect(items.map(({ id }: Body) => id).reverse()).toEqual(all.map(({ run_id }) => run_id));
    expect(await api.get(`/v1/runs/${all[0].run_id}`)).toMatchObject({ trigger: 't', output: { at: all[0].at } });
    expect([
      (await api.get('/v1/runs?trigger=other')).items,
      (await api.get('/v1/triggers/t/firings')).next_at,
    ]).toEqual([[], null]);
  });

  test('skips the ticks that come while its run goes on', async () => {
    await save({ app: 'held', cron: EVERY_SECOND });
    expect((await fired(2)).slice(0, 2)).toMatchObject([
      { run_id: expect.any(String) },
      { run_id: null, skipped: expect.stringContaining('overlap') },
    ]);
  });

  test('or queues them', async () => {
    await save({ app: 'held', cron: EVERY_SECOND, overlap: 'queue' });
    const [first] = await fired(1);
    await sleep(2500);
    expect(await firings()).toHaveLength(1);
    await api.post(`/v1/runs/${first.run_id}/signals/go`);
    expect(gaps(await fired(2))).toEqual([1000]);
  });

  test('knows of a run that started while the trigger was being changed', async () => {
    let [cron, isChanging] = [EVERY_SECOND, true];
    const changing = [1, 2].map(async () => {
      while (isChanging) await save({ app: 'held', cron, input: randomUUID() });
    });
    await fired(1);
    [cron, isChanging] = ['*/1 * * * * *', false];
    await Promise.all([save({ app: 'held', cron }), ...changing]);
    expect((await fired(2))[1]).toMatchObject({ run_id: null, skipped: expect.stringContaining('overlap') });
  });

  test.each([
    ['disabled', () => save({ cron: EVERY_SECOND, enabled: false })],
    ['deleted', () => api.call('DELETE', '/v1/triggers/t')],
  ])('drops its queued ticks when it is %s, although no worker saw it so', async (_how, stop) => {
    await save({ app: 'held', cron: EVERY_SECOND, overlap: 'queue' });
    const [first] = await fired(1);
    await until(() => Date.now() > Date.parse(first.at) + 1000);
    for (const worker of stack.workers) worker.kill('SIGSTOP');
    await stop();
    const stoppedAt = Date.now();
    await save({ cron: EVERY_SECOND, overlap: 'queue' });
    for (const worker of stack.workers) worker.kill('SIGCONT');
    await api.post(`/v1/runs/${first.run_id}/signals/go`);
    const next = await until(async () => (await firings()).find(({ at }) => at !== first.at));
    expect(Date.parse(next.at)).toBeGreaterThan(stoppedAt);
  });

  test('queues one tick for each outage, however many come while its run goes on', async () => {
    await save({ app: 'held', cron: EVERY_SECOND, overlap: 'queue' });
    const [first] = await fired(1);
    await save({ cron: EVERY_SECOND, overlap: 'queue' });
    async function twoMoreTicks() {
      const witness = `/v1/triggers/${randomUUID()}`;
      await api.put(witness, { app: 'echo', cron: EVERY_SECOND });
      await until(async () => (await api.get(`${witness}/firings`)).items.length >= 2);
      await api.call('DELETE', witness);
    }
    const outages: { from: number; to: number }[] = [];
    while (outages.length < 2) {
      await twoMoreTicks();
      await Promise.all([...stack.workers].map((worker) => stopProcess(worker)));
      const from = Date.now();
      await sleep(3000);
      outages.push({ from, to: Date.now() });
      await stack.startWorker();
    }
    await twoMoreTicks();
    await api.post(`/v1/runs/${first.run_id}/signals/go`);
    const ticks = async () => (await firings()).map(({ at }) => Date.parse(at));
    await until(async () => (await ticks()).at(-1)! > outages[1]!.to);
    const all = await ticks();
    for (const { from, to } of outages)
      expect(all.filter((tick) => tick > from && tick <= to).length).toBeLessThanOrEqual(1);
  });

  test('says why its runs cannot start', async () => {
    await api.put('/v1/apps/strict', {
      input_schema: { type: 'string' },
      nodes: [{ id: 'v', type: 'value', value: 1 }],
    });
    await save({ app: 'strict', cron: EVERY_SECOND });
    expect((await fired(1))[0]).toMatchObject({ run_id: null, skipped: expect.stringContaining('must be string') });
    expect((await api.request('DELETE', '/v1/apps/strict')).body.detail).toContain('triggers/t');
  });

  test('takes an alias in any letter case', () => {
    const { after } = scheduleOf({ app: 'a', cron: ' @Daily' });
    expect(after(Date.parse('2027-03-01T12:00:00Z'))).toBe(Date.parse('2027-03-02T00:00:00Z'));
  });

  test.each([
    ['30 2 * * *', 'Europe/Berlin', '03-27T01:30 03-28T01:30 03-29T00:30'],
    ['30 2 * * *', 'Europe/Berlin', '10-30T00:30 10-31T00:30 11-01T01:30'],
    ['0,30 2 * * *', 'Europe/Berlin', '03-27T01:30 03-28T01:00 03-28T01:30 03-29T00:00'],
    ['0,30 2,3 * * *', 'Europe/Berlin', '03-27T02:30 03-28T01:00 03-28T01:30 03-29T00:00'],
    ['0,30 2,3 * * *', 'Europe/Berlin', '10-31T00:00 10-31T00:30 10-31T02:00 10-31T02:30'],
    ['30 * * * *', 'Europe/Berlin', '03-27T23:30 03-28T00:30 03-28T01:30 03-28T02:30'],
    ['30 * * * *', 'Europe/Berlin', '10-30T23:30 10-31T00:30 10-31T01:30 10-31T02:30'],
    ['0 * * * *', 'Australia/Lord_Howe', '04-03T13:00 04-03T14:00 04-03T15:30 04-03T16:30'],
    ['0 * * * *', 'Pacific/Chatham', '04-03T12:15 04-03T13:15 04-03T14:15 04-03T15:15'],
    ['0,30 0 * * *', 'America/Santiago', '09-04T04:30 09-05T04:00 09-05T04:30 09-06T03:00'],
    ['30 0 * * *', 'America/Havana', '11-06T04:30 11-07T04:30 11-08T05:30'],
    ['0 2 * * *', 'Australia/Lord_Howe', '10-01T15:30 10-02T15:30 10-03T15:00'],
    ['15,40 2 * * *', 'Australia/Lord_Howe', '10-01T16:10 10-02T15:40 10-02T15:45 10-03T15:15'],
    ['0,30,50 3 * * *', 'Pacific/Chatham', '09-24T15:05 09-25T14:05 09-25T14:15 09-25T14:45 09-26T13:15'],
  ])('"%s" in %s fires at %s UTC as the clocks change, from whenever it is asked', (cron, timezone, times) => {
    const { after, before } = scheduleOf({ app: 'a', cron, timezone });
    const ticks = times.split(' ').map((time) => Date.parse(`2027-${time}Z`));
    ticks.slice(1).forEach((next, at) => {
      for (let time = ticks[at]!; time < next; time += 10 * 60_000)
        expect([before(time + 1), after(time)]).toEqual([ticks[at], next]);
    });
  });
});

test.each([
  [{ cron: '* * *' }, 'five fields'],
  [{ cron: '0 0 30 2 *' }, 'no schedule'],
  [{ cron: '0 2 * * *', timezone: 'Mars/Base' }, 'time zone'],
  [{ cron: '0 2 * * *', input: '{{ body }}' }, 'sees only'],
  [{ cron: '0 2 * * *', app: 'none' }, 'no app'],
  [{}, 'either'],
])('%j is refused', async (trigger, words) => {
  const { status, body } = await api.request('PUT', '/v1/triggers/t', { app: 'echo', ...trigger });
  expect([status, body.detail]).toEqual([422, expect.stringContaining(words)]);
});

test('a copy arrives disabled, and a later one leaves that choice alone', async () => {
  await save({ cron: '0 2 1 1 *' });
  const staging = new Api(api.url, api.key, { ...api.headers, 'gearbox-environment': 'staging' });
  const enabledAfterCopy = async () => {
    await staging.post('/v1/changes/copy', { from: 'dev' });
    return (await staging.get('/v1/triggers/t')).body.enabled;
  };
  expect(await enabledAfterCopy()).toBe(false);
  await staging.put('/v1/triggers/t', { app: 'echo', cron: '0 3 1 1 *', enabled: true });
  expect(await enabledAfterCopy()).toBe(true);
});

describe('a webhook', () => {
  const hex = (text: string) => createHmac('sha256', SECRET).update(text).digest('hex');
  const SIGNERS: Record<string, (body: string, id: string, seconds: number) => Record<string, string>> = {
    github: (body, id) => ({ 'x-hub-signature-256': `sha256=${hex(body)}`, 'x-github-delivery': id }),
    stripe: (body, _id, seconds) => ({ 'stripe-signature': `t=${seconds},v1=00,v1=${hex(`${seconds}.${body}`)}` }),
    standard: (body, id, seconds) => ({
      'webhook-id': id,
      'webhook-timestamp': `${seconds}`,
      'webhook-signature': `v1,AA ${new Webhook(SECRET).sign(id, new Date(seconds * 1000), body)}`,
    }),
    bearer: (_body, id) => ({ authorization: `Bearer ${SECRET}`, 'idempotency-key': id }),
  };
  const now = () => Math.floor(Date.now() / 1000);
  async function deliver(body: string, headers: Record<string, string>, name = 't') {
    const url = `${stack.url}/hooks/${api.headers['gearbox-workspace']}/dev/${name}`;
    const response = await fetch(url, {
      method: 'POST',
      body,
      headers: { 'content-type': 'application/json', ...headers },
    });
    return { status: response.status, ...((await response.json()) as object) } as Body;
  }

  test.each(Object.entries(SIGNERS))(
    'from %s is taken when its secret was saved with a line break',
    async (verify, sign) => {
      await api.put('/v1/secrets/hook', { value: `${SECRET}\r\n` });
      await save({ webhook: { verify, key_alias: 'hook' } });
      expect((await deliver('{}', sign('{}', randomUUID(), now()))).status).toBe(202);
    },
  );

  test.each(Object.entries(SIGNERS))(
    'from %s starts one run however often it comes, and none unsigned',
    async (verify, sign) => {
      await save({ webhook: { verify, key_alias: 'hook' }, input: { body: '{{ body }}', headers: '{{ headers }}' } });
      const id = randomUUID();
      const body = `{ "id" : "${id}",\r\n "é": 1 }`;
      const answers = await Promise.all([0, 1, 2].map((age) => deliver(body, sign(body, id, now() - age))));
      expect(answers).toEqual(Array(3).fill({ status: 202, run_id: answers[0].run_id }));
      const { input } = await api.get(`/v1/runs/${answers[0].run_id}`);
      expect([input.body, Object.keys(input.headers).filter((name) => /sign|auth/.test(name))]).toEqual([
        { id, é: 1 },
        [],
      ]);

      const refused = [await deliver(body, {}), await deliver(body, { authorization: 'Bearer wrong' })];
      if (verify !== 'bearer') refused.push(await deliver(`${body} `, sign(body, id, now())));
      if (verify === 'stripe' || verify === 'standard') refused.push(await deliver(body, sign(body, id, now() - 400)));
      expect(new Set(refused.map(({ status }) => status))).toEqual(new Set([401]));
      expect(await firings()).toHaveLength(1);
    },
  );

  test('shows no header that holds a credential', async () => {
    await save({ webhook: { verify: 'bearer', key_alias: 'hook' }, input: '{{ headers }}' });
    const hidden = {
      'x-api-key': 'hush',
      'x-gitlab-token': 'hush',
      'cf-access-client-secret': 'hush',
      'x-own': SECRET,
    };
    const { run_id } = await deliver('{}', { authorization: `Bearer ${SECRET}`, 'idempotency-key': 'k', ...hidden });
    const { input } = await api.get(`/v1/runs/${run_id}`);
    expect([input['idempotency-key'], Object.keys(hidden).filter((name) => name in input)]).toEqual(['k', []]);
  });

  test('starts nothing for a ping, a false "when", or while disabled', async () => {
    const webhook = { verify: 'github', key_alias: 'hook' };
    await save({ webhook, when: "headers['x-github-event'] == 'push'" });
    const send = (event: string, body = '{"n":1}', headers = {}) =>
      deliver(body, { ...SIGNERS.github!(body, randomUUID(), 0), 'x-github-event': event, ...headers });
    expect([await send('ping'), await send('star')]).toEqual(Array(2).fill({ status: 202, run_id: null }));
    const { run_id } = await send('push', 'payload=%7B%22n%22%3A2%7D', {
      'content-type': 'application/x-www-form-urlencoded',
    });
    expect((await api.get(`/v1/runs/${run_id}`)).output).toEqual({ n: 2 });
    await save({ webhook, enabled: false });
    expect([(await send('push')).status, (await deliver('{}', {}, 'other')).status]).toEqual([409, 404]);
    expect((await api.get('/v1/runs')).items).toHaveLength(1);
  });
});

test('on a full Redis a delivery is 503, and its firing says why', async () => {
  await save({ webhook: { verify: 'bearer', key_alias: 'hook' } });
  const hook = `/hooks/${api.headers['gearbox-workspace']}/dev/t`;
  stack.redis.command('CONFIG', 'SET', 'maxmemory', '1');
  try {
    await until(async () => (await stack.request('GET', '/readyz')).status === 503);
    expect((await new Api(stack.url, SECRET).request('POST', hook, {})).status).toBe(503);
    expect(await firings()).toMatchObject([{ run_id: null, skipped: expect.stringContaining('Redis is nearly full') }]);
  } finally {
    stack.redis.command('CONFIG', 'SET', 'maxmemory', '0');
  }
  await until(async () => (await new Api(stack.url, SECRET).request('POST', hook, {})).status === 202);
});
