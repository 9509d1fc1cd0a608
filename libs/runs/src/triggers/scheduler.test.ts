import { type Caller, Changes, OPERATOR_ID } from '@gearbox/catalog';
import type { JsonObject } from '@gearbox/contracts';
import { opened, useEngine } from '../../../../test/support/engine';
import { gate } from '../../../../test/support/gate';
import { until } from '../../../../test/support/processes';
import { Scheduler } from './scheduler';

useEngine();
afterEach(() => jest.restoreAllMocks());

test('a look at a trigger that a change overtakes does not go back to its first tick', async () => {
  const { engine, platform, triggers } = opened;
  const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'default/dev' };
  const save = (kind: 'apps' | 'triggers', body: JsonObject) =>
    new Changes(engine.catalog, platform.outbound).apply(caller, [{ kind, name: 'a', body }]);
  const trigger = { app: 'a', cron: '* * * * * *', overlap: 'allow' };
  await save('apps', { nodes: [{ id: 'v', type: 'value', value: 1 }] });
  await save('triggers', trigger);
  const [fire, release] = [jest.spyOn(triggers, 'fire'), jest.spyOn(triggers.store, 'release')];
  const scheduler = new Scheduler(engine, triggers);
  const running = scheduler.run();
  await until(() => fire.mock.calls.length > 0);

  const [reached, slow] = [gate(), gate()];
  jest.spyOn(triggers.store, 'progressOf').mockImplementationOnce(async (address) => {
    reached.open();
    await slow.opened;
    return triggers.store.progressOf(address);
  });
  await reached.opened;
  await save('triggers', { ...trigger, enabled: false });
  // So slow that its lease lapses.
  const now = Date.now;
  jest.spyOn(Date, 'now').mockImplementation(() => now() + 5000);
  await until(() => release.mock.calls.some(([, next]) => next === 'idle'));
  scheduler.close();
  await running;
  fire.mockClear();
  release.mockClear();
  slow.open();
  await until(() => release.mock.calls.length > 0);
  expect(fire.mock.calls.map(([, , { id }]) => id)).toEqual([]);
});
