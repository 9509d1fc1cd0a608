import { Gearbox } from '@gearbox/sdk';
import { say } from './nodes';
import { stopProcess, until } from './processes';
import type { Stack } from './stack';

const graph = { nodes: [say('a', '{{ input }} a'), say('b', '{{ a }} b'), say('c', '{{ b }} c')] };

/** Keeps `clients` streamed runs under way, with an echoing model, until `disturb` is done and some more have ended. */
export async function underLoad(stack: Stack, clients: number, disturb: () => Promise<unknown>) {
  await stack.put('/v1/apps/chain', graph);
  const client = new Gearbox({ url: stack.url, key: stack.key, retryMs: 90_000 });
  const result = { succeeded: 0, failures: [] as string[], slowestMs: 0 };
  let started = 0;
  let stopAt = Infinity;

  async function runOne(input: string) {
    const options = { signal: AbortSignal.timeout(90_000) };
    const startedAt = Date.now();
    const { id } = await client.runs.start({ app: 'chain', input }, options);
    let last;
    for await (const event of client.runs.events(id, options)) last = event;
    if (last?.event !== 'run.finished' || last.data.output !== `${input} a b c`) throw new Error(JSON.stringify(last));
    result.succeeded++;
    result.slowestMs = Math.max(result.slowestMs, Date.now() - startedAt);
  }

  const loops = Array.from({ length: clients }, async () => {
    while (started < stopAt)
      await runOne(`run ${started++}`).catch((error: Error) => result.failures.push(error.message));
  });
  try {
    await until(() => result.succeeded >= clients);
    await disturb();
  } finally {
    stopAt = started + 2 * clients;
    await Promise.all(loops);
  }
  return result;
}

/** Replaces each worker, the new one first, then the API and Redis, which have no twins here and so are away for a moment. */
export async function restartEverything(stack: Stack) {
  for (const old of stack.workers.slice()) {
    await stack.startWorker();
    await stopProcess(old, 'SIGTERM');
  }
  await stopProcess(stack.api, 'SIGTERM');
  await stack.startApi();
  await stopProcess(stack.redis.process, 'SIGTERM');
  await stack.redis.launch();
}
