import { setTimeout as sleep } from 'node:timers/promises';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { collect, textsOf } from './support/api';
import { gate } from './support/gate';
import { say, tool } from './support/nodes';
import { until } from './support/processes';
import { describeWithPrograms } from './support/programs';
import { storedKey } from './support/redis';
import { type SentinelGroup, startSentinelGroup } from './support/sentinel';
import { Stack } from './support/stack';

describeWithPrograms(['openssl'], 'Redis with a replica and a Sentinel, over TLS', () => {
  let group: SentinelGroup;
  let stack: Stack | undefined;
  let model: ModelServer;
  let mcp: TestMcpServer;

  beforeEach(async () => {
    [group, model, mcp] = await Promise.all([
      startSentinelGroup(60_000),
      ModelServer.start(),
      TestMcpServer.start({ tools: { charge: { handler: () => 'charged' } } }),
    ]);
  });
  afterEach(() => Promise.all([stack?.stop(), group.stop(), model.stop(), mcp.stop()]));

  async function start(env: Record<string, string>) {
    stack = await Stack.start({ env });
    await stack.addModels(model.url);
    await stack.put('/v1/mcp-servers/bank', { transport: 'http', endpoint: mcp.url });
    return stack;
  }

  function cutOffReplica() {
    group.replica.process.kill('SIGSTOP');
    group.primary.command('CLIENT', 'KILL', 'TYPE', 'replica');
  }

  const order = { graph: { nodes: [say('plan', 'plan'), tool('pay', 'bank.charge', ['plan'], { arguments: {} })] } };

  test('a failover that loses writes loses no accepted run and repeats no side effect', async () => {
    const api = await start({ ...group.env, REDIS_REPLICA_WAIT_SECONDS: '120' });
    const planned = gate();
    model.reply = ({ prompt }) => (prompt === 'plan' ? planned.opened.then(() => prompt) : prompt);
    const paying = await api.start(order);
    const events = collect(api.follow(paying.id));
    await until(() => model.requests.length === 1);

    cutOffReplica();
    planned.open();
    let isAccepted = false;
    const accepting = api.start({ graph: { nodes: [say('late', 'late')] } }).finally(() => (isAccepted = true));
    await until(() => model.requests.length === 2);
    await until(() => /^x:pay$/m.test(group.primary.command('HKEYS', `gb:{default}:dev:run:${paying.id}`)));
    await sleep(1000);
    expect({ isAccepted, calls: mcp.calls }).toEqual({ isAccepted: false, calls: [] });

    await group.primary.kill();
    group.replica.process.kill('SIGCONT');
    await group.failOver();
    expect(await api.wait((await accepting).id)).toMatchObject({ status: 'succeeded', output: 'late' });
    expect(await api.wait(paying.id)).toMatchObject({ status: 'succeeded', output: 'charged' });
    expect(mcp.calls).toHaveLength(1);
    expect((await events).at(-1)).toMatchObject({ event: 'run.finished', data: { output: 'charged' } });
    expect(textsOf(await events).plan).toBe('plan');

    // The API's channel has followed, and the worker's three.
    await until(() => group.replica.command('PUBSUB', 'SHARDCHANNELS', 'gb:*').split('\n').length === 4);
  }, 120_000);

  test.each([
    ['sent live', ['a']],
    ['beside another step', ['a', 'b']],
  ])(
    'text that a failover loses, %s, is told again under new ids',
    async (_, names) => {
      const api = await start({ ...group.env, REDIS_REPLICA_WAIT_SECONDS: '120' });
      const [lost, rest] = [gate(), gate()];
      async function* answer() {
        yield 'one ';
        await lost.opened;
        yield 'two ';
        await rest.opened;
        yield 'three';
      }
      model.reply = () => ({ text: answer() });
      const { id } = await api.start({ graph: { nodes: names.map((name) => say(name, name)) } });
      const textsIn = (redis: SentinelGroup['primary'], word: string) =>
        redis.command('XRANGE', `gb:{default}:dev:run:${id}:events`, '-', '+').split(word).length - 1;
      const following = collect(api.follow(id));
      await until(() => textsIn(group.replica, 'one ') === names.length);
      // The worker stores no more until it has seen that too. It confirms in order, and must do so for an unsafe call.
      await api.runGraph([tool('pay', 'bank.charge', [], { arguments: {} })]);
      cutOffReplica();
      lost.open();
      await until(() => textsIn(group.primary, 'two ') === names.length);

      await group.primary.kill();
      group.replica.process.kill('SIGCONT');
      await group.failOver();
      rest.open();
      const events = await following;
      const whole = Object.fromEntries(names.map((name) => [name, 'one two three']));
      expect([textsOf(events), textsOf(await api.events(id))]).toEqual([whole, whole]);
      const ids = events.map((event) => Number(event.id));
      expect(ids).toEqual([...new Set(ids)].sort((a, b) => a - b));
    },
    120_000,
  );

  test('a change and a revocation are answered only once they would survive, and are made again if they did not', async () => {
    const api = await start({ ...group.env, REDIS_REPLICA_WAIT_SECONDS: '120' });
    const doomed = await api.withKey({ role: 'viewer' });
    cutOffReplica();
    let answers = 0;
    const writes = [api.call('DELETE', `/v1/keys/${doomed.id}`), api.put('/v1/apps/late', { nodes: [say('a', 'A')] })];
    const answered = Promise.all(writes.map((write) => write.finally(() => answers++)));
    await until(async () => (await api.get('/v1/apps/late')) && (await api.get('/v1/keys')).items.length === 0);
    expect(answers).toBe(0);

    await group.primary.kill();
    group.replica.process.kill('SIGCONT');
    await group.failOver();
    await answered;
    expect(storedKey(group.replica, doomed.id)).toBe('');
    expect((await api.run({ app: 'late' })).output).toBe('A');
    const { items } = await api.get('/v1/audit?limit=3');
    expect(items.map(({ action }: { action: string }) => action).sort()).toEqual([
      'applied',
      'key_created',
      'key_revoked',
    ]);
  }, 120_000);

  test('a cancel and a decision are answered only once they would survive', async () => {
    const api = await start({ ...group.env, REDIS_REPLICA_WAIT_SECONDS: '120' });
    const waiting = () => api.runGraph([{ id: 'ok', type: 'approval', prompt: '?' }]);
    const [cancelled, approved] = [await waiting(), await waiting()];
    const statuses = async () => (await api.get('/v1/runs')).items.map(({ status }: { status: string }) => status);
    cutOffReplica();
    let answers = 0;
    const writes = [
      api.post(`/v1/runs/${cancelled.id}/cancel`),
      api.post(`/v1/runs/${approved.id}/approvals/ok`, { approved: true }),
    ];
    const answered = Promise.all(writes.map((write) => write.finally(() => answers++)));
    await until(async () => `${await statuses()}` === 'succeeded,cancelled');
    expect(answers).toBe(0);

    await group.primary.kill();
    group.replica.process.kill('SIGCONT');
    await group.failOver();
    await answered;
    expect(await statuses()).toEqual(['succeeded', 'cancelled']);
  }, 120_000);

  test('a planned failover, with the old primary still taking writes, loses no accepted run', async () => {
    const api = await start({ ...group.env, REDIS_REPLICA_WAIT_SECONDS: '120' });
    const ids: string[] = [];
    const submit = async () => ids.push((await api.start({ graph: { nodes: [say('n', 'x')] } })).id);
    await submit();
    await group.failOver();
    await until(async () => {
      await submit();
      return group.replica.command('PUBSUB', 'SHARDCHANNELS', 'gb:watch:*');
    });
    await submit();
    const runs = await Promise.all(ids.map((id) => until(() => api.wait(id), 15_000)));
    expect(new Set(runs.map(({ status }) => status))).toEqual(new Set(['succeeded']));
  }, 120_000);

  test('every connection is encrypted, and a replica that stays away stops holding runs back', async () => {
    const direct = { REDIS_URL: group.directUrl, REDIS_SENTINELS: '', REDIS_REPLICA_WAIT_SECONDS: '1' };
    const api = await start({ ...group.env, ...direct });
    expect((await api.run(order)).output).toBe('charged');
    const ours = group.primary
      .command('CLIENT', 'LIST')
      .split('\n')
      .filter((line) => line.includes('user=gearbox'));
    expect(ours.length).toBeGreaterThanOrEqual(6);
    expect(ours.filter((line) => !line.includes(`laddr=127.0.0.1:${group.primaryPort}`))).toEqual([]);

    cutOffReplica();
    expect((await api.run(order)).output).toBe('charged');
    group.replica.process.kill('SIGCONT');

    await Promise.all([
      expect(api.launch(['worker'], { REDIS_TLS_CA_FILE: '' })).rejects.toThrow(/REDIS_URL.*certificate/),
      expect(api.launch(['worker'], { REDIS_URL: group.primary.url })).rejects.toThrow(/must begin with rediss/),
    ]);
  }, 120_000);
});
