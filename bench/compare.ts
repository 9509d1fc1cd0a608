// Gearbox beside Restate and a relay with no engine, on the same work over HTTP. Linux only.
// Options: --turns 9 --warm-up 6 --seconds 2 --workloads chain,fanout,paced,lone --archiving --online
// Data goes to the temporary folder. Where that is in memory a sync costs nothing, so set TMPDIR to a disk.
import { parseArgs } from 'node:util';
import { startModel } from './compare/model';
import { isOffline, rerunOffline } from './compare/offline';
import { preparePeers } from './compare/prepare-peers';
import { printReport, type Result } from './compare/report';
import { keepBusy, type Sample, sample } from './compare/sample';
import { type Defer, type System, SYSTEMS } from './compare/systems';
import { WORKLOADS } from './compare/workloads';

interface Options {
  turns: number;
  warmUpSeconds: number;
  seconds: number;
  workloads: string[];
  isArchiving: boolean;
  mayBeOnline: boolean;
}

function readOptions(): Options {
  const { values } = parseArgs({
    options: {
      turns: { type: 'string', default: '9' },
      'warm-up': { type: 'string', default: '6' },
      seconds: { type: 'string', default: '2' },
      workloads: { type: 'string', default: Object.keys(WORKLOADS).join() },
      archiving: { type: 'boolean', default: false },
      online: { type: 'boolean', default: false },
    },
  });
  function positive(name: 'turns' | 'warm-up' | 'seconds'): number {
    if (!(Number(values[name]) > 0)) throw new Error(`--${name} must be a number above 0.`);
    return Number(values[name]);
  }
  const workloads = values.workloads.split(',');
  if (!workloads.every((name) => Object.hasOwn(WORKLOADS, name)))
    throw new Error(`--workloads must be among ${Object.keys(WORKLOADS).join()}.`);
  return {
    turns: positive('turns'),
    warmUpSeconds: positive('warm-up'),
    seconds: positive('seconds'),
    workloads,
    isArchiving: values.archiving,
    mayBeOnline: values.online,
  };
}

async function startSystems({ isArchiving }: Options, defer: Defer): Promise<[name: string, system: System][]> {
  const model = await startModel();
  defer(() => model.stop());
  // Archiving would otherwise begin after ten minutes, and fall on whichever workload had its turn.
  const settings = { GEARBOX_ARCHIVE_AFTER_SECONDS: isArchiving ? '1' : '3600' };
  const systems: [string, System][] = [];
  for (const [name, start] of Object.entries(SYSTEMS))
    systems.push([name, await start(`${model.origin}/v1`, defer, settings)]);
  return systems;
}

/** The systems take short turns, because a shared machine's speed drifts by more than they differ. */
async function takeTurns(systems: [string, System][], name: string, options: Options): Promise<Result[]> {
  const workload = WORKLOADS[name]!;
  const order = systems.filter(([, system]) => 'stream' in system || !workload.needsStreams);
  for (const [, system] of order) await keepBusy(system, workload, options.warmUpSeconds);
  const samples = new Map<string, Sample[]>(order.map(([system]) => [system, []]));
  for (let turn = 1; turn <= options.turns; turn++) {
    console.error(`${name}: turn ${turn} of ${options.turns}`);
    for (const [title, system] of order) samples.get(title)!.push(await sample(system, workload, options.seconds));
    // So that the peers follow Gearbox equally often, and none follows itself.
    order.push(...order.splice(1).reverse());
  }
  return [...samples].map(([system, turns]) => ({ workload: name, system, turns }));
}

async function main(): Promise<void> {
  const options = readOptions();
  preparePeers();
  if (!options.mayBeOnline && !isOffline()) process.exit(rerunOffline());
  const undoing: (() => unknown)[] = [];
  const results: Result[][] = [];
  try {
    const systems = await startSystems(options, (undo) => undoing.unshift(undo));
    for (const workload of options.workloads) results.push(await takeTurns(systems, workload, options));
  } finally {
    for (const undo of undoing) await undo();
  }
  printReport(results);
}

void main();
