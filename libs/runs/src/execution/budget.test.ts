import type { ModelCall } from '@gearbox/contracts';
import type { Platform } from '@gearbox/platform';
import { randomUUID } from 'node:crypto';
import { startPlatform } from '../../../../test/support/redis';
import { keys } from '../store/keys';
import { Partitions } from '../store/partitions';
import type { RunHeader } from '../store/records';
import { Totals } from '../store/totals';
import { StepBudget } from './budget';

let platform: Platform;
let stop: () => Promise<void>;
let header: RunHeader;

beforeAll(async () => ({ platform, stop } = await startPlatform()));
afterAll(() => stop());

const stepOf = (job: string, times = { deadline: 0, timeoutMs: 0 }) =>
  new StepBudget(new Totals(platform.redis, new Partitions(platform)), header, job, times);
const reserve = (job: string, outputTokens: number) =>
  stepOf(job).reserve({ model: 'm', inputTokens: 0, outputTokens });
const used = (output_tokens: number) => ({ input_tokens: 0, output_tokens, cost_usd: null }) as ModelCall;
const tokensLeft = async () => (await reserve('last', 1e6)).outputTokens;

/** Reserves 60 of 100 tokens, ends the lease, and has another call find that out. */
async function lapsedReservation() {
  header = { id: randomUUID(), tenant: 'w/dev', budget: { tokens: 100 } } as Partial<RunHeader> as RunHeader;
  const reservation = await reserve('job', 60);
  const ledger = keys.runLedger(header);
  const [id, stored] = Object.entries(await platform.redis.hgetall(ledger)).find(([name]) => name.startsWith('job '))!;
  await platform.redis.hset(ledger, id, JSON.stringify({ ...JSON.parse(stored), expiresAt: 0 }));
  await expect(reserve('other', 60)).rejects.toThrow('Other calls have reserved');
  return reservation;
}

test('a lapsed reservation counts as spent', async () => {
  await lapsedReservation();
  expect(await tokensLeft()).toBe(40);
});

test('a worker that was only frozen puts the true figure in its place, however often it says so', async () => {
  const reservation = await lapsedReservation();
  await reservation.settle(used(7));
  await reservation.settle(used(7));
  expect(await tokensLeft()).toBe(93);
});

test('the worker that takes the step over still learns of it, and does not charge it again', async () => {
  const reservation = await lapsedReservation();
  expect(await stepOf('jo').chargeOrphans()).toEqual([]);
  expect(await stepOf('job').chargeOrphans()).toMatchObject([{ output_tokens: 60, estimated: true }]);
  const late = used(7);
  await reservation.settle(late);
  expect([await tokensLeft(), late.output_tokens]).toEqual([40, 0]);
});

test.each([
  [0, 300],
  [10, 1050],
  [100, 3050],
  [299, 300],
])('a call that has been held back for %d of its 300 s pauses for at most %d ms', async (waited, mostMs) => {
  header = { id: randomUUID(), tenant: 'w/dev', budget: { tokens: 100 } } as Partial<RunHeader> as RunHeader;
  await reserve('job', 60);
  const step = stepOf('other', { deadline: Date.now() + (300 - waited) * 1000, timeoutMs: 300_000 });
  const random = jest.spyOn(Math, 'random').mockReturnValue(1);
  const refusal = await step.reserve({ model: 'm', inputTokens: 0, outputTokens: 60 }).catch((error) => error);
  random.mockRestore();
  expect(refusal.delayMs).toBeCloseTo(mostMs, -2);
});
