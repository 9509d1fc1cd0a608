import { randomUUID } from 'node:crypto';
import { cpuMs, percentile, proportionalMegabytes, repeat, timed, withDescendants } from '../support/measure';
import type { System } from './systems';
import type { Workload } from './workloads';

/** CPU and memory are those of the server and its database together. */
export interface Sample {
  runsASecond: number;
  cpuMs: number;
  databaseCpuMs: number;
  p50Ms: number;
  pssMegabytes: number;
}

/** In this time the system before ends its work in the background, and this one's own gets going. */
const LEAD_IN_SECONDS = 2;

/** Gives the time of each run. Those under way at the deadline are awaited, so that all the CPU belongs to counted runs. */
export async function keepBusy(system: System, workload: Workload, seconds: number): Promise<number[]> {
  const deadline = performance.now() + seconds * 1000;
  const times: number[] = [];
  await repeat(workload.atOnce, workload.atOnce, async () => {
    while (performance.now() < deadline) times.push(await timed(() => workload.run(system, randomUUID())));
  });
  return times;
}

export async function sample(system: System, workload: Workload, seconds: number): Promise<Sample> {
  await keepBusy(system, workload, LEAD_IN_SECONDS);
  const database = system.database ? [system.database] : [];
  const all = [...withDescendants(system.server), ...database];
  const [cpuBefore, databaseCpuBefore, startedAt] = [cpuMs(all), cpuMs(database), performance.now()];
  const times = await keepBusy(system, workload, seconds);
  return {
    runsASecond: (times.length * 1000) / (performance.now() - startedAt),
    cpuMs: (cpuMs(all) - cpuBefore) / times.length,
    databaseCpuMs: (cpuMs(database) - databaseCpuBefore) / times.length,
    p50Ms: percentile(times, 0.5),
    pssMegabytes: proportionalMegabytes(all),
  };
}
