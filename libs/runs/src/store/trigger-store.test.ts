import { dueTrigger, wakingTriggers } from '@gearbox/catalog';
import type { Platform } from '@gearbox/platform';
import { startPlatform } from '../../../../test/support/redis';
import { type TriggerLease, TriggerStore } from './trigger-store';

let platform: Platform;
let stop: () => Promise<void>;
let store: TriggerStore;
let first: TriggerLease;

const change = (): Promise<void> => wakingTriggers(platform, [dueTrigger('w/dev', 't')], () => Promise.resolve());
const setTime = (time: number): unknown => jest.spyOn(Date, 'now').mockReturnValue(time);

beforeAll(async () => ({ platform, stop } = await startPlatform()));
afterAll(() => stop());
afterEach(() => jest.restoreAllMocks());

beforeEach(async () => {
  await platform.redis.flushall();
  store = new TriggerStore(platform.redis);
  setTime(Date.now());
  await change();
  [first] = (await store.claim(10)) as [TriggerLease];
  await change();
});

test('a trigger that changes under a lease goes to nobody else, and then is due with its holder’s progress', async () => {
  expect(await store.claim(10)).toEqual([]);
  await store.release(first, Date.now() + 3_600_000, { lastRun: 'first' });
  expect(await store.claim(10)).toMatchObject([{ name: 't' }]);
  expect(await store.progressOf(first)).toEqual({ lastRun: 'first' });
});

test('a lease whose holder is lost lapses, and a late release of it changes nothing', async () => {
  setTime(first.until - 1);
  expect(await store.claim(10)).toEqual([]);
  setTime(first.until);
  const [second] = (await store.claim(10)) as [TriggerLease];
  await store.release(first, 'idle', { lastRun: 'first' });
  expect(await store.progressOf(first)).toEqual({});
  await store.release(second, 'idle', { lastRun: 'second' });
  expect(await store.progressOf(first)).toEqual({ lastRun: 'second' });
});
