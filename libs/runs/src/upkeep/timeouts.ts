import { pathsUpFrom } from '@gearbox/graph';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { stateOf } from '../engine/tasks';
import type { RunAddress } from '../store/keys';
import { field } from '../store/records';

const APPS_A_COMMIT = 200;

/** Whether a timer of this task still means something. A task inside one that a retry gave its output has no outcome. */
export async function isStillOpen(driver: Driver, path: string): Promise<boolean> {
  if (driver.ending || (await stateOf(driver)).end) return false;
  const outcomes = pathsUpFrom(path).map(field.outcome);
  await driver.tx.prefetch(outcomes);
  return !(await Promise.all(outcomes.map((name) => driver.tx.read(name)))).some(Boolean);
}

/** What a task's end reads on its way up. */
function fieldsAround(paths: string[]): Set<string> {
  const fields = new Set<string>();
  for (const around of paths.flatMap(pathsUpFrom))
    fields.add(field.outcome(around)).add(field.task(around)).add(field.compositeState(around));
  return fields;
}

async function timeOutEach(driver: Driver, paths: string[]): Promise<void> {
  await driver.tx.prefetch(fieldsAround(paths));
  for (const path of paths) {
    driver.tx.clearTimer('timeout', path);
    if (await isStillOpen(driver, path)) await driver.timeOut(path);
    await driver.drain();
  }
}

/** Lets one commit end `most` tasks, or fewer if the run is so busy that only a shorter one gets through. Gives the count it allowed. */
async function endSome(
  engine: Engine,
  run: RunAddress,
  most: number,
  end: (driver: Driver, count: number) => Promise<void>,
): Promise<number> {
  let [tries, count] = [0, most];
  const work = (driver: Driver): Promise<void> => {
    // A first try often guesses a field wrong.
    if (++tries > 2) count = Math.ceil(count / 2);
    return end(driver, count);
  };
  await engine.changeInOrder(run, work, { staysArchived: true });
  return count;
}

/** Ends the tasks of one run whose time is up. They share a commit, because each wait that ends writes the list of them all. */
export async function timeOutTasks(engine: Engine, run: RunAddress, paths: string[]): Promise<void> {
  const left = [...paths];
  const end = (driver: Driver, count: number): Promise<void> => timeOutEach(driver, left.slice(0, count));
  while (left.length > 0) left.splice(0, await endSome(engine, run, left.length, end));
}

/** The timer stays due while more apps are. */
export async function checkClock(engine: Engine, run: RunAddress): Promise<void> {
  await endSome(engine, run, APPS_A_COMMIT, async (driver, count) => {
    for (let ended = 0; ended < count; ended++) if (!(await driver.checkClock())) return;
  });
}
