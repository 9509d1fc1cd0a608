import { LuaScript } from '@gearbox/platform';
import type { Partition } from './partitions';

const { moveStalledJobsToWait: stock } = require('bullmq/dist/cjs/scripts') as {
  moveStalledJobsToWait: { content: string; keys: number };
};

/** A full Redis refuses it as BullMQ sends it. The runs of a lost worker would then never end and make room. */
const script = new LuaScript({ source: `#!lua flags=allow-oom\n${stock.content}` });

/** Runs BullMQ's script for jobs whose lock has lapsed, and gives the ids of those that it queued again. */
export function moveStalledJobs({ redis }: Partition, keysAndArguments: (string | number)[]): Promise<string[]> {
  return script.run(redis, keysAndArguments.slice(0, stock.keys) as string[], keysAndArguments.slice(stock.keys));
}
