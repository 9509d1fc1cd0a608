import type { Tenant, VendorLimits } from '@gearbox/contracts';
import { randomUUID } from 'node:crypto';
import { startPlatform } from '../../../test/support/redis';
import { type Permit, type Platform, Throttle } from '.';

let platform: Platform;
let stop: () => Promise<void>;
let tenant: Tenant;
beforeAll(async () => ({ platform, stop } = await startPlatform()));
beforeEach(() => (tenant = `${randomUUID()}/dev`));
afterAll(() => stop());

function throttleOf(provider: VendorLimits, model?: VendorLimits) {
  const throttle = new Throttle(tenant, [
    { name: 'p', limits: provider },
    ...(model ? [{ name: 'p:m', limits: model }] : []),
  ]);
  const asker =
    (isBatch: boolean) =>
    (waiter: string = randomUUID(), tokens = 0) =>
      throttle.admit(platform.redis, { waiter, isBatch, tokens, likelyTokens: tokens / 10 });
  return { throttle, batch: asker(true), interactive: asker(false) };
}
const isAdmitted = (answer: Permit | number) => typeof answer !== 'number';
const admittedOf = async (count: number, ask: () => Promise<Permit | number>) =>
  (await Promise.all(Array.from({ length: count }, () => ask()))).filter(isAdmitted);

// Moves every time that Redis holds, as if that long had passed.
const SKIP = `
for _, key in ipairs(redis.call('KEYS', ARGV[1])) do
  if key:find(':state:') then
    for _, field in ipairs(redis.call('HKEYS', key)) do
      if field:find('^batch_') or field:find('^interactive_') or field == 'full_at' then redis.call('HINCRBYFLOAT', key, field, -ARGV[2]) end
    end
  else
    for _, member in ipairs(redis.call('ZRANGE', key, 0, -1)) do redis.call('ZINCRBY', key, -ARGV[2], member) end
  end
end`;
const skipAhead = (milliseconds: number) => platform.redis.eval(SKIP, 0, `*${tenant.split('/')[0]}*`, milliseconds);

test('a batch is spread over the minute, gets 90% of it, and never holds an interactive call up', async () => {
  const { batch, interactive } = throttleOf({ rate_limit_per_minute: 60 });
  const admittedAt: number[] = [];
  let batchCalls = 0;
  for (let second = 0; second < 150; second += 0.5) {
    if (second === 100) {
      expect(await admittedOf(4, interactive)).toHaveLength(4);
      admittedAt.push(...Array(4).fill(second));
    }
    for (; isAdmitted(await batch(`call ${batchCalls}`)); batchCalls++) admittedAt.push(second);
    await skipAhead(500);
  }
  const within = (seconds: number) =>
    admittedAt.map((start) => admittedAt.filter((at) => at >= start && at < start + seconds).length);
  expect(within(60)[0]).toBeGreaterThanOrEqual(54);
  expect(Math.max(...within(55))).toBeLessThanOrEqual(60);
  expect(within(5)[0]).toBeLessThanOrEqual(7);
});

test('interactive calls go in a short burst, and never past the limit', async () => {
  const { interactive } = throttleOf({ rate_limit_per_minute: 10 });
  expect(await admittedOf(30, interactive)).toHaveLength(6);
  await skipAhead(45_000);
  expect(await admittedOf(30, interactive)).toHaveLength(4);
});

test('waiters are served by priority and then in turn, and are not all woken at once', async () => {
  const { batch, interactive } = throttleOf({ max_concurrency: 1 });
  let permit = (await batch()) as Permit;
  const waits = [await batch('first'), await batch('second'), await batch('third'), await interactive('urgent')];
  expect(waits[2]).toBeGreaterThan(waits[0] as number);
  for (const next of ['urgent', 'first', 'second']) {
    permit.release(0);
    const answers = await Promise.all([
      batch('third'),
      ...(next === 'second' ? [] : [batch('second')]),
      (next === 'urgent' ? interactive : batch)(next),
    ]);
    permit = answers.pop() as Permit;
    expect([next, isAdmitted(permit), answers.some(isAdmitted)]).toEqual([next, true, false]);
  }
  permit.release(0);
});

test('neither a waiter that was cancelled nor a worker that died keeps a place', async () => {
  const { batch, interactive } = throttleOf({ max_concurrency: 1 });
  const lost = (await batch()) as Permit;
  expect([await interactive('cancelled'), await batch('next')].some(isAdmitted)).toBe(false);
  await skipAhead(16_000);
  const permit = await batch('next');
  expect(isAdmitted(permit)).toBe(true);
  for (const held of [lost, permit as Permit]) held.release(0);
});

test('calls that may burst are due when their places are, so cancelled ones hold a batch up no longer', async () => {
  const { throttle, batch } = throttleOf({ rate_limit_per_minute: 10 });
  const bursting = () =>
    throttle.admit(platform.redis, {
      waiter: randomUUID(),
      isBatch: false,
      mayBurst: true,
      tokens: 0,
      likelyTokens: 0,
    });
  expect(await admittedOf(10, bursting)).toHaveLength(10);
  await skipAhead(50_000);
  const waits = (await Promise.all(Array.from({ length: 10 }, bursting))) as number[];
  expect(Math.max(...waits)).toBeLessThanOrEqual(11_000);
  await skipAhead(14_000);
  expect(isAdmitted(await batch())).toBe(true);
});

test('tokens are reserved, corrected to what was used, and freed after a minute', async () => {
  const { interactive } = throttleOf({ tokens_per_minute: 1000 });
  const permit = (await interactive('a', 900)) as Permit;
  expect(isAdmitted(await interactive('b', 200))).toBe(false);
  permit.release(100);
  expect(isAdmitted(await interactive('b', 850))).toBe(true);
  await skipAhead(50_000);
  expect(isAdmitted(await interactive('c', 200))).toBe(false);
  await skipAhead(12_000);
  expect(isAdmitted(await interactive('c', 1000))).toBe(true);
});

test("a call that its model's limit holds back takes nothing of its provider's", async () => {
  const limited = throttleOf({ rate_limit_per_minute: 3 }, { rate_limit_per_minute: 1 });
  expect(await admittedOf(5, limited.interactive)).toHaveLength(1);
  expect(await admittedOf(5, throttleOf({ rate_limit_per_minute: 3 }).interactive)).toHaveLength(2);
});
