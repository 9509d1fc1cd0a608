import { type Caller, OPERATOR_ID } from '@gearbox/catalog';
import type { Graph, GraphNode, Json } from '@gearbox/contracts';
import { isWithin } from '@gearbox/graph';
import { openSteps } from '@gearbox/steps';
import fc from 'fast-check';
import { ModelServer } from '../../../../test/doubles/model-server';
import type { Body } from '../../../../test/support/api';
import { startPlatform } from '../../../../test/support/redis';
import { createRun } from '../create-run';
import type { ClaimedJob } from '../execution/attempt';
import { PoolSlots } from '../execution/pool-slots';
import { LiveRun } from '../execution/live-run';
import { StepRunner } from '../execution/step-runner';
import { openEngine } from '../open-engine';
import { RunView } from '../reading/run-view';
import { retryRun } from '../retry';
import { graphPlanner } from '../run-plan';

interface Spec {
  kind: 'llm' | 'fail' | 'branch' | 'each' | 'until';
  depends: number[];
  reads: number[];
  arms: [number[], number[]];
  flag: boolean;
  when: boolean | null;
  continues: boolean;
  body: Spec[];
}

const picks = fc.uniqueArray(fc.nat(5), { maxLength: 2 });
const specs = (depth: number): fc.Arbitrary<Spec[]> =>
  fc.array(
    fc.record({
      kind: fc.constantFrom<Spec['kind']>(
        'llm',
        'llm',
        'llm',
        'llm',
        'llm',
        'branch',
        'branch',
        'fail',
        ...(depth > 0 ? (['each', 'each', 'until'] as const) : []),
      ),
      depends: picks,
      reads: picks,
      arms: fc.tuple(picks, picks),
      flag: fc.boolean(),
      when: fc.constantFrom(null, null, null, true, false),
      continues: fc.constantFrom(true, true, false),
      body: depth > 0 ? specs(depth - 1) : fc.constant([]),
    }),
    { minLength: 1, maxLength: 3 + depth * 2, size: 'max' },
  );

const before = (indexes: number[], index: number) =>
  [...new Set(indexes.map((pick) => pick % Math.max(index, 1)))].filter((pick) => pick < index);
const after = (indexes: number[], index: number, count: number) =>
  indexes.map((pick) => index + 1 + pick).filter((pick) => pick < count);
// Which of two failures a loop reports depends on the order, so a failure is shown only as such.
const shown = (id: string) => `{{ type(${id}) == map ? 'E' : ${id} }}`;

function toNodes(level: Spec[], prefix: string, outer: string[]): GraphNode[] {
  const idOf = (index: number) => `${prefix}${index}`;
  return level.map((spec, index) => {
    const id = idOf(index);
    const condition = (value: boolean) => `input.${value ? 'yes' : 'no'}`;
    const common = {
      id,
      depends: before(spec.depends, index).map(idOf),
      when: spec.when === null ? undefined : condition(spec.when),
      on_error: spec.continues ? ('continue' as const) : undefined,
    };
    const reads = [...outer, ...before(spec.reads, index).map(idOf)];
    if (spec.kind === 'llm' || spec.kind === 'fail')
      return { ...common, type: 'llm', prompt: `${spec.kind} ${id}{{ '' }}(${reads.map(shown).join()})` };
    const [then, otherwise] = spec.arms.map((arm) => after(arm, index, level.length).map(idOf));
    if (spec.kind === 'branch')
      return { ...common, type: 'branch', if: condition(spec.flag), then: then!, else: otherwise };
    const nodes = toNodes(spec.body, `${id}_`, ['index', ...reads.filter((name) => name !== 'index').slice(-1)]);
    return {
      ...common,
      type: 'loop',
      nodes,
      output: `<${nodes.map((node) => shown(node.id)).join()}>`,
      ...(spec.kind === 'each' ? { each: '[7, 8, 9]', concurrency: 2 } : { until: 'index == 1' }),
    };
  });
}

/** One node after another, with no queue and no storage. A failure that nothing handles is given the output 'E' by hand. */
function reference(nodes: GraphNode[], around: Record<string, Json>, isCaught: boolean, byHand = { count: 0 }) {
  const values = { ...around };
  const skipped = new Set<string>();
  const render = (text: string, scope: Record<string, Json>) =>
    text
      .replace("{{ '' }}", '')
      .replace(/{{ type\((\w+)\).*?}}/g, (_, id: string) =>
        typeof scope[id] === 'string' ? scope[id] : JSON.stringify(scope[id]),
      );
  function evaluate(node: GraphNode): Json {
    if (node.type === 'branch') return node.if === 'input.yes';
    if (node.type === 'llm' && node.prompt.startsWith('llm')) return render(node.prompt, values);
    if (node.type !== 'loop') throw new Error('failed');
    const rounds = (node.each ? [0, 1, 2] : [0, 1]).map((index) =>
      render(
        node.output as string,
        reference(node.nodes, { ...values, index }, isCaught || node.on_error === 'continue', byHand),
      ),
    );
    return node.each ? rounds : rounds[1]!;
  }
  for (const node of nodes) {
    const arms = nodes.flatMap((other) =>
      other.type === 'branch'
        ? [
            ...(other.then.includes(node.id) ? [values[other.id] === true] : []),
            ...(other.else!.includes(node.id) ? [values[other.id] === false] : []),
          ]
        : [],
    );
    const isCutOff =
      arms.length > 0 ? !arms.includes(true) : node.depends!.length > 0 && node.depends!.every((id) => skipped.has(id));
    values[node.id] = null;
    if (isCutOff || node.when === 'input.no') skipped.add(node.id);
    else {
      try {
        values[node.id] = evaluate(node);
      } catch (error) {
        if (node.on_error !== 'continue') {
          if (isCaught) throw error;
          byHand.count++;
        }
        values[node.id] = 'E';
      }
    }
  }
  return values;
}

const caller: Caller = { id: OPERATOR_ID, role: 'admin', tenant: 'test/dev' };

test('random graphs, run in random order by two workers with repeated deliveries and retries, equal a sequential reference', async () => {
  const [{ platform, stop }, model] = await Promise.all([startPlatform(), ModelServer.start()]);
  model.reply = ({ prompt }) => (prompt.startsWith('fail') ? { status: 400 } : prompt);
  const workers = await Promise.all(
    [0, 1].map(async () => {
      const opened = await openEngine(platform.settings, 'test');
      const { engine, metrics } = opened;
      const slots = new PoolSlots('llm', 1000, engine.store.partitions.all);
      await slots.start();
      return {
        ...opened,
        slots,
        runner: new StepRunner(engine, openSteps(opened.platform).steps, metrics),
        runs: new Map<string, LiveRun>(),
      };
    }),
  );
  const { engine, changes } = workers[0]!;
  await changes.apply(caller, [
    { kind: 'providers', name: 'p', body: { protocol: 'openai', base_url: model.url, models: [{ name: 'm' }] } },
  ]);
  const seen = { neverFailed: 0, retried: 0, redelivered: 0 };

  const property = fc.asyncProperty(specs(2), fc.infiniteStream(fc.noBias(fc.nat(999))), async (spec, dice) => {
    const roll = (sides: number) => (dice.next().value as number) % sides;
    const nodes = toNodes(spec, 'n', []);
    const graph: Graph = { nodes, output: Object.fromEntries(nodes.map(({ id }) => [id, shown(id)])) };
    const { id } = await createRun(
      engine,
      platform.outbound,
      caller,
      {},
      graphPlanner(engine, caller, { graph, input: { yes: true, no: false } }),
    );
    const address = { tenant: caller.tenant, id };

    async function runToItsEnd() {
      const claims: { job: ClaimedJob; worker: (typeof workers)[number] }[] = [];
      do {
        await workers[roll(2)]!.slots.feeds[0]!.poll();
        for (const worker of workers) {
          for (const { job, feed } of worker.slots.arrivals.splice(0)) {
            const { data, fields = [] } = job;
            const run = worker.runs.get(data.run + data.epoch) ?? new LiveRun(worker.engine, data.run, data.epoch);
            worker.runs.set(data.run + data.epoch, run);
            run.cache.prime(fields);
            worker.slots.release({ job, feed });
            claims.push({ worker, job: { ...job, run } });
          }
        }
        // As BullMQ does when a lock lapses. The first holder goes on regardless.
        const { job: stalled } = claims[roll(claims.length || 1)] ?? {};
        if (
          stalled?.starts === 1 &&
          !stalled.data.crashes &&
          roll(3) === 0 &&
          (await platform.redis.hget(`gb:queue:llm:${stalled.lease.id}`, 'fence')) === stalled.lease.fence &&
          (await platform.redis.lrem('gb:queue:llm:active', 1, stalled.lease.id))
        ) {
          await platform.redis.hset(`gb:queue:llm:${stalled.lease.id}`, 'processedOn', 0);
          await platform.redis.hset('gb:contact', { at: Date.now(), graceEnds: 0 });
          seen.redelivered += Math.sign(await platform.redis.rpush('gb:queue:llm:wait', stalled.lease.id));
          continue;
        }
        const chosen = Array.from({ length: 1 + roll(4) }).flatMap(() => claims.splice(roll(claims.length || 1), 1));
        await Promise.all(chosen.map(({ worker, job }) => worker.runner.run(job)));
        // A step is given the floor by this count.
        const { counters, state } = await RunView.read(engine.store, address);
        const jobKeys = (await platform.redis.keys(`gb:queue:llm:${id}-*`)).filter((key) => !key.endsWith(':lock'));
        const dropped = await Promise.all(jobKeys.map((key) => platform.redis.hexists(key, 'dropped')));
        expect(counters.open).toBe(state.end ? 0 : dropped.filter((isDropped) => !isDropped).length);
      } while (
        claims.length > 0 ||
        // In this order, since a delayed job may be queued between the two reads.
        (await platform.redis.zcard('gb:queue:llm:delayed')) > 0 ||
        (await engine.store.queues.backlog()).llm > 0
      );

      return (await RunView.read(engine.store, address)).whole();
    }

    const byHand = { count: 0 };
    const output = reference(nodes, {}, false, byHand);
    let run = await runToItsEnd();
    expect(run.status).toBe(byHand.count > 0 ? 'failed' : 'succeeded');
    seen[byHand.count > 0 ? 'retried' : 'neverFailed']++;
    for (let retries = 0; retries < byHand.count; retries++) {
      const request = { node: run.error!.node!, output: 'E' };
      await engine.change(address, (driver) => retryRun(engine, driver, caller, request, []));
      run = await runToItsEnd();
    }
    expect({ status: run.status, output: run.output }).toEqual({ status: 'succeeded', output });

    // In each try, a node finishes once, and after all that is inside it.
    let finished: string[] = [];
    for (const line of (await engine.store.entries(address, 0)).flatMap(([, text]) => text.split('\n'))) {
      if (line.startsWith('run.finished')) finished = [];
      if (!line.startsWith('step.finished')) continue;
      const { node } = await engine.store.values.parse<Body>(line.slice(14));
      expect(finished.filter((earlier) => isWithin(node, earlier))).toEqual([]);
      finished.push(node);
    }
  });

  try {
    await fc.assert(property, {
      seed: 20_270_101,
      numRuns: Number(process.env.PROPERTY_RUNS ?? 150),
      endOnFailure: true,
    });
    expect(Math.min(...Object.values(seen))).toBeGreaterThan(10);
  } finally {
    for (const worker of workers) {
      worker.health.close();
      await worker.slots.close();
      await worker.platform.close();
    }
    await Promise.all([stop(), model.stop()]);
  }
}, 300_000);
