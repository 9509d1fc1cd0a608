// Whether any run fails, under load, through a restart of every process and through a Sentinel failover.
import { setTimeout as sleep } from 'node:timers/promises';
import { ModelServer } from '../test/doubles/model-server';
import { restartEverything, underLoad } from '../test/support/load';
import { until } from '../test/support/processes';
import { startSentinelGroup } from '../test/support/sentinel';
import { Stack } from '../test/support/stack';

const CLIENTS = 50;
const DOWN_AFTER_MS = 2000;
const workers = ['llm', 'llm'];

async function measure(
  name: string,
  model: ModelServer,
  env: Record<string, string>,
  disturb: (stack: Stack) => Promise<unknown>,
): Promise<void> {
  const stack = await Stack.start({ workers, env });
  try {
    await stack.addModels(model.url);
    const { succeeded, failures, slowestMs } = await underLoad(stack, CLIENTS, () => disturb(stack));
    console.log(`${name}: ${succeeded} runs succeeded, ${failures.length} failed, the slowest took ${slowestMs} ms`);
    for (const failure of failures) console.error(failure);
    if (failures.length > 0) process.exitCode = 1;
  } finally {
    await stack.stop();
  }
}

async function main(): Promise<void> {
  const [model, group] = await Promise.all([ModelServer.start(), startSentinelGroup(DOWN_AFTER_MS)]);
  model.reply = ({ prompt }) => sleep(200, prompt);
  try {
    await measure('Rolling restart', model, {}, restartEverything);
    await measure('Primary killed', model, group.env, async () => {
      await sleep(3000);
      await group.primary.kill();
      await until(() => group.replica.command('ROLE').startsWith('master'));
      await sleep(5000);
    });
  } finally {
    await Promise.all([model.stop(), group.stop()]);
  }
}

void main();
