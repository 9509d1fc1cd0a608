import type { Graph, RunEvent } from '@gearbox/contracts';
import { everyItem, Gearbox } from '@gearbox/sdk';
import type { ChildProcess } from 'node:child_process';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { TestMcpServer } from '../doubles/mcp-server';
import { ModelServer } from '../doubles/model-server';
import { textsOf } from '../support/api';
import { TestCluster } from '../support/cluster';
import { TestPostgres } from '../support/postgres';
import { seededRandom } from '../support/random';
import { llm, tool } from '../support/nodes';
import { stopProcess, until } from '../support/processes';
import { Stack } from '../support/stack';
import { clusterFaults } from './cluster-faults';

const CLIENTS = 40;
/** For a process to start, or to connect again. */
const RECOVERY_MS = 3000;
const RUN_TIMEOUT_MS = 180_000;

const graph = {
  nodes: [
    llm('plan', '{{ input }} plan'),
    { id: 'parts', type: 'loop', each: '[1, 2, 3]', nodes: [llm('part', '{{ plan }} part {{ item }}')] },
    tool('charge', 'charge', ['plan'], { arguments: { order: '{{ input }}' }, retries: 10 }),
    { id: 'nap', type: 'wait', seconds: 0.3, depends: ['plan'] },
    { id: 'first', type: 'wait', signal: 'go' },
    { id: 'second', type: 'wait', signal: 'go', depends: ['first', 'nap'] },
    llm('report', '{{ parts[2] }} {{ charge }} {{ first }}{{ second }}'),
  ],
} as Graph;

async function* slowly(text: string) {
  for (const word of text.split(/(?= )/)) yield sleep(25, word);
}

/** Runs graphs while every process is killed and paused at random, and counts the promises that were broken. */
export async function runChaos({ runs, seed, onCluster }: { runs: number; seed: number; onCluster: boolean }) {
  const random = seededRandom(seed);
  const charges = new Map<string, number>();
  const charge = async ({ order }: Record<string, unknown>) => {
    charges.set(order as string, (charges.get(order as string) ?? 0) + 1);
    return sleep(30, 'charged');
  };
  const all = 'llm,tool,ingest,retrieve';
  const postgres = await TestPostgres.start();
  const [stack, model, mcp] = await Promise.all([
    Stack.start({
      workers: [all, all],
      env: { DATABASE_URL: postgres.url, GEARBOX_ARCHIVE_AFTER_SECONDS: '3' },
      cluster: onCluster && { replicas: 1, nodeTimeoutMs: 2000 },
    }),
    ModelServer.start(),
    TestMcpServer.start({ tools: { charge: { handler: charge } } }),
  ]);
  const broken = {
    lostRuns: 0,
    repeatedFinishedSteps: 0,
    repeatedSideEffects: 0,
    streamsThatDiffer: 0,
    notListedOnce: 0,
    needlesslyUnknown: 0,
    ticksLostOrDoubled: 0,
  };
  const faults: Record<string, number> = {};
  let settledByHand = 0;
  const ids: string[] = [];
  /** When workers were dead or paused. */
  const workerFaults: { from: number; to: number }[] = [];
  const redisFaults: typeof workerFaults = [];
  /** A failover may lose the answer to a call. */
  const failovers: typeof workerFaults = [];
  try {
    await stack.addModels(model.url);
    await stack.put('/v1/mcp-servers/bank', { transport: 'http', endpoint: mcp.url });
    await stack.put('/v1/apps/order', graph);
    await stack.put('/v1/apps/tick', { nodes: [{ id: 'at', type: 'value', value: '{{ input.scheduled_at }}' }] });
    await stack.put('/v1/triggers/tick', { app: 'tick', cron: '* * * * * *', overlap: 'allow' });
    // A call that begins after a client has seen its step finish is a finished step run again.
    const finishedPrompts = new Set<string>();
    const lateCalls: string[] = [];
    model.reply = ({ prompt }) => {
      if (finishedPrompts.has(prompt)) lateCalls.push(prompt);
      return { text: slowly(prompt) };
    };
    const client = new Gearbox({ url: stack.url, key: stack.key, retryMs: RUN_TIMEOUT_MS });

    async function drive(order: string) {
      const signal = AbortSignal.timeout(RUN_TIMEOUT_MS);
      const { id } = await client.runs.start({ app: 'order', input: order }, { signal });
      ids.push(id);
      let signalling: Promise<unknown> = sleep(random() * 300);
      for (const body of [1, 2])
        // A run that has failed on a call of unknown outcome takes no signal until it is retried.
        signalling = signalling.then(() =>
          until(
            () => client.runs.signal(id, 'go', body, { idempotencyKey: `${body}` }).then(() => true),
            RUN_TIMEOUT_MS,
          ),
        );
      signalling.catch(() => {});
      const events: RunEvent[] = [];
      let run;
      for (;;) {
        for await (const event of client.runs.events(id, { after: events.at(-1)?.id, signal })) {
          events.push(event);
          if (event.event === 'step.finished' && typeof event.data.output === 'string')
            finishedPrompts.add(event.data.output);
        }
        run = await client.runs.get(id, { signal });
        if (run.error?.code !== 'outcome_unknown') break;
        const attempts = (await client.runs.steps(id, { node: 'charge' }, { signal })).items;
        const lost = attempts.findLast(({ status }) => status === 'crashed') ?? attempts.at(-1)!;
        const [from, to] = [Date.parse(lost.started_at), Date.parse(run.finished_at!)];
        if (![...workerFaults, ...failovers].some((fault) => fault.from <= to && fault.to >= from))
          broken.needlesslyUnknown++;
        // As a person would: look at the other system, once whatever was on its way there has arrived.
        await Promise.all(pauses);
        await sleep(500);
        settledByHand++;
        // If this request is lost, the run is found failed again.
        await client.runs
          .retry(id, { node: 'charge', output: charges.has(order) ? 'charged' : undefined })
          .catch(() => {});
      }
      if (run.output !== `${order} plan part 3 charged 12`) throw new Error(`${id} ended as ${JSON.stringify(run)}`);
      // A signal whose answer was lost is still being sent, and must be taken as a repeat.
      await signalling;

      const texts = textsOf(events);
      const parts = [0, 1, 2].map((index) => texts[`parts/${index}/part`]);
      if (
        JSON.stringify([texts.plan, parts, texts.report]) !==
        JSON.stringify([run.nodes!.plan!.output, run.nodes!.parts!.output, run.output])
      ) {
        broken.streamsThatDiffer++;
        process.stderr.write(`${id} was streamed as ${JSON.stringify(events.slice(0, -1))}\n`);
      }
      const { items } = await client.runs.steps(id, { limit: 1000 }, { signal });
      const commits = events.flatMap(({ event, data }) =>
        event === 'step.finished' && data.status === 'succeeded' ? data.node : [],
      );
      broken.repeatedFinishedSteps += commits.length - new Set(commits).size;
      // A worker that was paused between taking a job and calling can call late. Every such job shows as a lost attempt.
      const late = lateCalls.filter((prompt) => prompt.startsWith(`${order} `)).length;
      broken.repeatedFinishedSteps += Math.max(
        0,
        late - items.filter(({ status }) => status === 'crashed' || status === 'cancelled').length,
      );
    }

    const pauses: Promise<unknown>[] = [];
    const pause = (child: ChildProcess, milliseconds: number) => {
      child.kill('SIGSTOP');
      pauses.push(sleep(milliseconds).then(() => child.kill('SIGCONT')));
    };
    const anyWorker = () => stack.workers[Math.floor(random() * stack.workers.length)]!;
    const { redis } = stack;
    const havoc: Record<string, () => unknown> = {
      'worker killed': () => {
        workerFaults.push({ from: Date.now(), to: Date.now() + 100 });
        return stopProcess(anyWorker()).then(() => stack.startWorker());
      },
      'worker paused': () => {
        const milliseconds = 1000 + random() * 7000;
        workerFaults.push({ from: Date.now(), to: Date.now() + milliseconds });
        pause(anyWorker(), milliseconds);
      },
      'API killed': () => stopProcess(stack.api).then(() => stack.startApi()),
      'API paused': () => pause(stack.api, random() * 2000),
      ...(redis instanceof TestCluster
        ? clusterFaults(redis, random)
        : {
            'database killed': () =>
              postgres
                .kill()
                .then(() => sleep(random() * 3000))
                .then(() => postgres.launch()),
            'Redis paused for 10 s': () =>
              Promise.all(pauses)
                .then(() => pause(redis.process, 10_000))
                .then(() => Promise.all(pauses)),
            'Redis killed': () =>
              redis
                .kill()
                .then(() => sleep(random() * 1500))
                .then(() => redis.launch()),
            'Redis paused': () => pause(redis.process, random() * 2000),
          }),
    };

    let started = 0;
    const clients = Array.from({ length: CLIENTS }, async () => {
      while (started < runs) {
        // Runs are held back so that every kind of fault meets some.
        if (started >= (runs * Object.keys(faults).length) / Object.keys(havoc).length) {
          await sleep(50);
          continue;
        }
        await drive(`order-${started++}`).catch((error: Error) => {
          broken.lostRuns++;
          process.stderr.write(`lost: ${inspect(error)}\n`);
        });
      }
    });
    // Every kind of fault comes up in each round, in a new order.
    for (
      let round: string[] = [];
      started < runs || Object.keys(faults).length < Object.keys(havoc).length;
      await sleep(200 + random() * 600)
    ) {
      if (round.length === 0) round = Object.keys(havoc);
      const [name] = round.splice(Math.floor(random() * round.length), 1);
      faults[name!] = (faults[name!] ?? 0) + 1;
      const span = { from: Date.now(), to: Infinity };
      if (name!.startsWith('Redis primary')) failovers.push(span);
      await havoc[name!]!();
      span.to = Date.now();
      if (name!.startsWith('Redis')) redisFaults.push(span);
    }
    await Promise.all([...clients, ...pauses]);
    for (const count of charges.values()) broken.repeatedSideEffects += count - 1;
    const listed = (await everyItem((page) => client.runs.list(page))).filter(({ app }) => app === 'order');
    broken.notListedOnce =
      Math.abs(listed.length - ids.length) +
      ids.filter((id) => !listed.some((run) => run.id === id && run.finished_at)).length;

    await stack.put('/v1/triggers/tick', { app: 'tick', cron: '* * * * * *', enabled: false });
    await sleep(1000);
    const ticks = await everyItem((page) => client.runs.list({ ...page, trigger: 'tick' }));
    const times: number[] = [];
    for (const { id } of ticks) times.push(Date.parse((await client.runs.get(id)).output as string));
    // Ticks may be missing only where nothing could fire them.
    times
      .sort((a, b) => a - b)
      .forEach((time, index) => {
        const before = times[index - 1] ?? time - 1000;
        const isExcused = [...workerFaults, ...redisFaults].some(
          ({ from, to }) => from <= time + 1000 && to + RECOVERY_MS >= before,
        );
        if (time === before || (time - before > 1000 && !isExcused)) broken.ticksLostOrDoubled++;
      });
    return { runs, ticks: ticks.length, faults, settledByHand, charged: charges.size, broken };
  } finally {
    await Promise.all([stack.stop(), model.stop(), mcp.stop(), postgres.stop()]);
  }
}
