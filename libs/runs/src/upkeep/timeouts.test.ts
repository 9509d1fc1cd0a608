import { opened, startGraph, useEngine } from '../../../../test/support/engine';
import { RunView } from '../reading/run-view';
import type { Commit } from '../store/protocol';
import { timeOutTasks } from './timeouts';

useEngine();
afterEach(() => jest.restoreAllMocks());

test.each([
  ['a quiet run', 8],
  ['a run so busy that only two at a time get through', 2],
])('all due sleeps of %s end', async (_what, most) => {
  const { engine } = opened;
  const nodes = Array.from({ length: 8 }, (_, index) => ({ id: `w${index}`, type: 'wait', seconds: 60 }));
  const run = await startGraph(nodes);
  const { waits = [] } = (await RunView.read(engine.store, run)).state;

  const { batcher } = engine.store.partitions.ofRun(run.id);
  const [send, applied] = [batcher.commit.bind(batcher), [] as number[]];
  jest.spyOn(batcher, 'commit').mockImplementation(async (commit: Commit) => {
    const ended = commit.lines.match(/^step\.finished {"node":"w\d",/gm)!.length;
    const verdict = ended > most ? { isStale: true as const } : await send(commit);
    if (verdict === true) applied.push(ended);
    return verdict;
  });
  await timeOutTasks(
    engine,
    run,
    waits.map(({ path }) => path),
  );

  expect([Math.max(...applied), (await RunView.read(engine.store, run)).status]).toEqual([most, 'succeeded']);
});
