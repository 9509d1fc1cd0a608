import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { Api, collect, type Frame, framesOf, textsOf } from './support/api';
import { api, model, stack, useStack } from './support/fixtures';
import { gate, never } from './support/gate';
import { say } from './support/nodes';
import { until } from './support/processes';

useStack();

const graph = { nodes: [say('a', 'A')] };
const words = (count: number, prefix = 'w') => Array.from({ length: count }, (_, index) => `${prefix}${index} `);
const idsOf = (frames: Frame[]) => frames.map(({ id }) => Number(id));
const rising = (frames: Frame[]) => [...new Set(idsOf(frames))].sort((a, b) => a - b);
const withoutEnding = (frames: Frame[]) => frames.filter(({ event }) => event !== 'run.finished');
const runKey = (id: string) => stack.redis.command('KEYS', `*:run:${id}`);

async function* paced(pieces: string[], after?: Promise<void>) {
  for (const piece of pieces) yield sleep(30, piece);
  await after;
}

async function open(body: object = { graph }) {
  const response = await api.fetch('POST', '/v1/runs', body, { accept: 'text/event-stream' });
  const [frames, received] = [framesOf(response), [] as Frame[]];
  return {
    id: response.headers.get('gearbox-run-id')!,
    received,
    async readUntil(text: string) {
      while (!textsOf(received).a?.includes(text)) received.push((await frames.next()).value as Frame);
    },
    readAll: async () => [...received, ...(await collect(frames))],
  };
}

test("a lone step's text is sent in many events and stored in few writes, under the same ids", async () => {
  model.reply = () => ({ text: paced(words(130)) });
  const stream = await open();
  const live = await stream.readAll();
  expect(textsOf(live).a).toBe(words(130).join(''));
  expect(idsOf(live)).toEqual(live.map((_, index) => index + 1));
  expect(withoutEnding(await api.events(stream.id))).toEqual(withoutEnding(live));
  expect(Number(stack.redis.command('XLEN', `${runKey(stream.id)}:events`))).toBeLessThan(live.length / 3);
});

test('a client that reconnects after every event, to either of two API processes, gets each once', async () => {
  model.reply = () => ({ text: paced(words(40)) });
  const processes = [api, new Api((await stack.startAnotherApi()).url, api.key, api.headers)];
  const { id } = await api.start({ graph });
  const received: Frame[] = [];
  while (received.at(-1)?.event !== 'run.finished')
    for await (const frame of processes[received.length % 2]!.follow(id, received.at(-1)?.id))
      if (received.push(frame)) break;
  expect(textsOf(received).a).toBe(words(40).join(''));
  expect(withoutEnding(received)).toEqual(withoutEnding(await api.events(id)));
});

test('an id that is set aside but was never sent gets the whole story', async () => {
  const rest = gate();
  model.reply = () => ({ text: paced(words(5), rest.opened) });
  const stream = await open();
  await stream.readUntil('w4');
  const retold: Frame[] = [{ event: 'step.delta', data: { node: 'a', text: 'stale' } }];
  for await (const frame of api.follow(stream.id, '60'))
    if (retold.push(frame) && textsOf(retold).a!.includes('w4')) rest.open();
  expect(textsOf(retold).a).toBe(words(5).join(''));
  const watched = await collect(stack.sdk(api).runs.watch({ [stream.id]: '600' }));
  expect(textsOf([retold[0]!, ...watched]).a).toBe(words(5).join(''));
});

test('an id that is not stored yet resumes, whatever else is committed to the run meanwhile', async () => {
  const rest = gate();
  model.reply = () => ({ text: paced(words(5), rest.opened) });
  const stream = await open();
  await stream.readUntil('w4');
  const worker = stack.workers[0]!;
  worker.kill('SIGSTOP');
  const resuming = api.events(stream.id, stream.received.at(-1)!.id);
  try {
    for (let count = 0; count < 6; count++) {
      await api.post(`/v1/runs/${stream.id}/signals/early`, {});
      await sleep(30);
    }
  } finally {
    worker.kill('SIGCONT');
    rest.open();
  }
  expect((await resuming).map(({ event }) => event)).toEqual(['step.finished', 'run.finished']);
});

test('a cancel ends the stream above every id that was sent, and any of those resumes', async () => {
  model.reply = () => ({ text: paced(words(5), never) });
  const stream = await open();
  await stream.readUntil('w4');
  await api.post(`/v1/runs/${stream.id}/cancel`);
  const live = await stream.readAll();
  expect([idsOf(live), live.at(-1)!.data.status]).toEqual([rising(live), 'cancelled']);
  expect((await api.events(stream.id, live.at(-2)!.id)).map(({ id }) => id)).toEqual([live.at(-1)!.id]);
});

test('a wait that ends beside a streaming step takes no text back', async () => {
  const rest = gate();
  model.reply = () => ({ text: paced(words(20), rest.opened) });
  const stream = await open({ graph: { nodes: [say('a', 'A'), { id: 'ok', type: 'approval', prompt: '?' }] } });
  await stream.readUntil('w3');
  await api.post(`/v1/runs/${stream.id}/approvals/ok`, { approved: true });
  rest.open();
  const live = await stream.readAll();
  expect([textsOf(live).a, idsOf(live)]).toEqual([words(20).join(''), live.map((_, index) => index + 1)]);
  expect(live.map(({ event }) => event)).not.toContain('step.reset');
});

test('steps side by side take no text back after a loop has failed', async () => {
  model.reply = ({ prompt }) => (prompt === 'fail' ? { status: 400 } : { text: paced(words(20)) });
  const loop = { id: 'l', type: 'loop', each: '[1]', on_error: 'continue', nodes: [say('n', 'fail')] };
  const stream = await open({ graph: { nodes: [loop, say('a', 'A', ['l']), say('b', 'B', ['l'])] } });
  const live = (await stream.readAll()).filter(({ data }) => data.node === 'a' || data.node === 'b');
  expect(textsOf(live)).toEqual({ a: words(20).join(''), b: words(20).join('') });
  expect(live.map(({ event }) => event)).not.toContain('step.reset');
});

test('steps side by side after a retry take no text back', async () => {
  model.reply = () => ({ status: 400 });
  const nodes = [say('first', 'first'), say('a', 'a', ['first']), say('b', 'b', ['first'])];
  const { id, status } = await api.run({ graph: { nodes } });
  expect(status).toBe('failed');
  model.reply = ({ prompt }) => (prompt === 'first' ? prompt : { text: paced(words(10)) });
  await api.post(`/v1/runs/${id}/retry`, {});
  const events = await api.events(id);
  expect(textsOf(events)).toMatchObject({ a: words(10).join(''), b: words(10).join('') });
  expect(events.filter(({ event }) => event === 'step.reset').map(({ data }) => data.node)).toEqual(['first']);
});

test('text whose ids went to other events is told again', async () => {
  const rest = gate();
  async function* answer() {
    yield* paced(words(5), rest.opened);
    yield* paced(['end']);
  }
  model.reply = () => ({ text: answer() });
  const stream = await open();
  await stream.readUntil('w4');
  const takeFloor = `${readFileSync('libs/runs/src/store/counters.lua', 'utf8')}
    local c = decodeCounters(redis.call('HGET', KEYS[1], 'counters'))
    c.events, c.floorEnd = c.floorEnd, nil
    return redis.call('HSET', KEYS[1], 'counters', encodeCounters(c))`;
  stack.redis.command('EVAL', takeFloor, '1', runKey(stream.id));
  rest.open();
  const live = await stream.readAll();
  expect([textsOf(live).a, idsOf(live)]).toEqual([`${words(5).join('')}end`, rising(live)]);
  expect(textsOf(await api.events(stream.id))).toEqual(textsOf(live));
});

test("a replaced worker's live text reaches nobody", async () => {
  const [stale, fresh] = [gate(), gate()];
  async function* first() {
    yield* paced(words(5, 'old'), stale.opened);
    yield* paced(words(200, 'stale'));
  }
  model.reply = () => ({ text: model.requests.length === 1 ? first() : paced(words(5), fresh.opened) });
  const stream = await open();
  await stream.readUntil('old4');
  const lastSeen = stream.received.at(-1)!.id;
  const paused = stack.workers[0]!;
  paused.kill('SIGSTOP');
  await stack.startWorker();
  await stream.readUntil('w4');
  stale.open();
  await sleep(100);
  paused.kill('SIGCONT');
  await until(async () => (await api.get(`/v1/runs/${stream.id}/steps`)).items.length === 2);
  fresh.open();

  const live = await stream.readAll();
  expect([textsOf(live).a, idsOf(live)]).toEqual([words(5).join(''), rising(live)]);
  expect(JSON.stringify(live)).not.toContain('stale');
  const resumed = await api.events(stream.id, lastSeen);
  expect(withoutEnding(resumed)).toEqual(withoutEnding(live).filter(({ id }) => Number(id) > Number(lastSeen)));
}, 60_000);
