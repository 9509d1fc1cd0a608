// Gearbox beside Restate and a relay with no engine, on the same work over HTTP. Linux only.
// Options: --rounds 3 --warm-up 6 --seconds 5 --workloads chain,fanout,paced,lone --archiving --online
// Data goes to the temporary folder. Where that is in memory a sync costs nothing, so set TMPDIR to a disk.
import { parseArgs } from 'node:util';
import { startModel } from './compare/model';
import { isOffline, rerunOffline } from './compare/offline';
import { preparePeers } from './compare/prepare-peers';
import { printReport, type Result } from './compare/report';
import { type Durations, sample } from './compare/sample';
import { SYSTEMS } from './compare/systems';
import { WORKLOADS } from './compare/workloads';

interface Options extends Durations {
  rounds: number;
  workloads: string[];
  isArchiving: boolean;
  mayBeOnline: boolean;
}

function readOptions(): Options {
  const { values } = parseArgs({
    options: {
      rounds: { type: 'string', default: '3' },
      'warm-up': { type: 'string', default: '6' },
      seconds: { type: 'string', default: '5' },
      workloads: { type: 'string', default: Object.keys(WORKLOADS).join() },
      archiving: { type: 'boolean', default: false },
      online: { type: 'boolean', default: false },
    },
  });
  function positive(name: 'rounds' | 'warm-up' | 'seconds'): number {
    if (!(Number(values[name]) > 0)) throw new Error(`--${name} must be a number above 0.`);
    return Number(values[name]);
  }
  const workloads = values.workloads.split(',');
  if (!workloads.every((name) => Object.hasOwn(WORKLOADS, name)))
    throw new Error(`--workloads must be among ${Object.keys(WORKLOADS).join()}.`);
  return {
    rounds: positive('rounds'),
    warmUpSeconds: positive('warm-up'),
    seconds: positive('seconds'),
    workloads,
    isArchiving: values.archiving,
    mayBeOnline: values.online,
  };
}

async function measureSystem(name: string, modelUrl: string, options: Options): Promise<Result[]> {
  const undoing: (() => unknown)[] = [];
  try {
    // By default no run is old enough to be archived before a round ends.
    const settings: Record<string, string> = options.isArchiving ? { GEARBOX_ARCHIVE_AFTER_SECONDS: '1' } : {};
    const system = await SYSTEMS[name]!(modelUrl, (undo) => undoing.unshift(undo), settings);
    const results: Result[] = [];
    for (const workload of options.workloads) {
      if (WORKLOADS[workload]!.needsStreams && !system.stream) continue;
      const figures = await sample(system, WORKLOADS[workload]!, options);
      console.error(`  ${name}, ${workload}: ${figures.runsASecond.toFixed(0)} runs a second`);
      results.push({ system: name, workload, ...figures });
    }
    return results;
  } finally {
    for (const undo of undoing) await undo();
  }
}

async function main(): Promise<void> {
  const options = readOptions();
  preparePeers();
  if (!options.mayBeOnline && !isOffline()) process.exit(rerunOffline());
  const model = await startModel();
  const results: Result[] = [];
  try {
    const order = Object.keys(SYSTEMS);
    for (let round = 1; round <= options.rounds; round++) {
      console.error(`Round ${round} of ${options.rounds}`);
      for (const name of order) results.push(...(await measureSystem(name, `${model.origin}/v1`, options)));
      // Another system goes first each time, so that no place in the order favours one.
      order.push(order.shift()!);
    }
  } finally {
    await model.stop();
  }
  printReport(results);
}

void main();
