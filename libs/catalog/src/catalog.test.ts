import type { AuditEntry, Tenant } from '@gearbox/contracts';
import { META_KEY, migrate, Outbound, type Platform, tenantPrefix } from '@gearbox/platform';
import { gate } from '../../../test/support/gate';
import { until } from '../../../test/support/processes';
import { startPlatform } from '../../../test/support/redis';
import {
  type Caller,
  Catalog,
  Changes,
  Keys,
  listChanges,
  moveCatalogBodies,
  readAuditTrail,
  readObject,
  type RunDecision,
} from '.';

let platform: Platform;
let stop: () => Promise<void>;
let catalog: Catalog;
let changes: Changes;
let admin: Caller;
let workspaces = 0;

/** The catalog of a process that has just started. */
const open = () => Catalog.open(platform, () => new Map());
const app = (output: string) => ({ nodes: [{ id: 'b', type: 'branch', if: 'true', then: [] }], output });
const save = (name: string, output: string, as = admin) =>
  changes.apply(as, [{ kind: 'apps', name, body: app(output) }]);
const logKey = (tenant: Tenant) => `${tenantPrefix(tenant)}catalog:log`;

async function bytesInRedis(tenant: Tenant) {
  const keys = await platform.redis.keys(`${tenantPrefix(tenant)}*`);
  const sizes = await Promise.all(keys.map((key) => platform.redis.call('MEMORY', 'USAGE', key, 'SAMPLES', 0)));
  return (sizes as number[]).reduce((sum, size) => sum + size, 0);
}

beforeAll(async () => {
  ({ platform, stop } = await startPlatform());
  catalog = await open();
  changes = new Changes(catalog, platform.outbound);
});
afterAll(() => stop());
beforeEach(() => (admin = { id: 'operator', role: 'admin', tenant: `w${++workspaces}/dev` }));

describe('large things stay out of Redis', () => {
  test('versions of a large app, which another process reads whole', async () => {
    const text = (version: number) => `${version} ${'x'.repeat(200_000)}`;
    for (let version = 1; version <= 10; version++) await save('big', text(version));
    expect(await bytesInRedis(admin.tenant)).toBeLessThan(20_000);
    const other = (await open()).of(admin.tenant);
    expect((await other.latest()).apps.get('big')?.stable.graph.output).toBe(text(10));
    expect((await other.at(3)).apps.get('big')?.stable.graph.output).toBe(text(3));
    expect((await other.graphOf('big', 1))?.output).toBe(text(1));
  });

  test('a proposal of many objects and a large one, which another process approves', async () => {
    const prod: Caller = { ...admin, tenant: `w${workspaces}/prod` };
    const items = Array.from({ length: 300 }, (_, index) => ({
      kind: 'apps' as const,
      name: `a${index}`,
      body: app(index === 0 ? 'y'.repeat(100_000) : 'small'),
    }));
    const { change_id } = await changes.apply(prod, items);
    const other = await open();
    await new Changes(other, platform.outbound).approve({ ...prod, id: 'second' }, change_id!);
    expect(await bytesInRedis(prod.tenant)).toBeLessThan(2000);
    expect((await catalog.of(prod.tenant).latest()).apps.size).toBe(300);
    const [change] = await listChanges(other.of(prod.tenant), 'admin');
    expect((await change!()).items[0]!.diff).toContain('y'.repeat(100_000));
  });

  test('what format 1 stored, once it is migrated, however often that is begun', async () => {
    for (let version = 1; version <= 20; version++) {
      const items = [
        { kind: 'apps', name: 'big', version, body: app(`${version}`.repeat(20_000)) },
        { kind: 'releases', name: 'big', version, body: { stable: version, earlier: [] } },
      ];
      await platform.redis.rpush(logKey(admin.tenant), JSON.stringify({ id: `${version}`, author: 'operator', items }));
    }
    const read = async () =>
      Promise.all((await listChanges((await open()).of(admin.tenant), 'admin')).map((change) => change()));
    const before = await read();
    for (const _twice of [1, 2]) {
      await platform.redis.hset(META_KEY, { format: 1, migrations: 0 });
      await migrate(platform, [moveCatalogBodies]);
      expect(await bytesInRedis(admin.tenant)).toBeLessThan(20_000);
      expect(await read()).toEqual(before);
    }
  });

  /** Gives a way to put it back. */
  async function lose(blob: string) {
    const bytes = await platform.blobs.get(blob);
    await platform.blobs.remove(blob);
    return () => platform.blobs.put(blob, bytes!);
  }

  test('a body that the blob store has lost is named, the rest serves, and so does it once it is back', async () => {
    await save('big', 'z'.repeat(5000));
    await save('small', 'z');
    const { blob } = catalog.of(admin.tenant).log.current('apps', 'big')!;
    const putBack = await lose(blob!);
    const other = (await open()).of(admin.tenant);
    const { apps, lost } = await other.latest();
    expect([apps.has('big'), apps.has('small')]).toEqual([false, true]);
    expect(lost!.get('apps/big')!.message).toContain(blob);
    await putBack();
    await until(async () => (await other.latest()).apps.has('big'));
  });

  test('a lost line of the log is named and passed over, until it is back', async () => {
    await save('x', 'one');
    const items = Array.from(
      { length: 30 },
      (_, at) =>
        ({ kind: 'mcp-servers', name: `s${at}`, version: 1, body: { endpoint: 'https://example.com' } }) as const,
    );
    await catalog.of(admin.tenant).write(admin, () => ({ action: 'applied', items }));
    const { blob } = JSON.parse((await platform.redis.lindex(logKey(admin.tenant), -1))!);
    const putBack = await lose(blob);
    const other = (await open()).of(admin.tenant);
    const { apps, servers, revision, lost } = await other.latest();
    expect([apps.has('x'), servers.size, revision]).toEqual([true, 0, 2]);
    expect(lost!.get('changes/2')!.message).toContain(blob);
    await putBack();
    await until(async () => (await other.latest()).servers.size === 30);
  });
});

test('a write goes on from the log that Redis has, when that has lost what this process read', async () => {
  for (const output of ['one', 'two', 'three']) await save('x', output);
  await platform.redis.ltrim(logKey(admin.tenant), 0, 0);
  expect((await save('x', 'again')).items).toMatchObject([{ from_version: 1, version: 2 }]);
  expect((await (await open()).of(admin.tenant).latest()).apps.get('x')?.stable.graph.output).toBe('again');
});

test('writes that come together are all stored, and none is decided more than a few times', async () => {
  const decide = jest.fn(() => ({ action: 'tested' }));
  const tenant = catalog.of(admin.tenant);
  await Promise.all(Array.from({ length: 50 }, () => tenant.write(admin, decide)));
  expect(tenant.log.entries).toHaveLength(50);
  expect(decide.mock.calls.length).toBeLessThan(3 * 50);
});

test('a write that is slow to decide holds up no other', async () => {
  const [deciding, decision] = [gate(), gate()];
  const tenant = catalog.of(admin.tenant);
  const slow = tenant.write(admin, async () => {
    deciding.open();
    await decision.opened;
    return { action: 'tested' };
  });
  await deciding.opened;
  await new Keys(platform, catalog).create(admin, { role: 'runner' });
  decision.open();
  await slow;
  expect(tenant.log.entries.map(({ action }) => action)).toEqual(['key_created', 'tested']);
});

test('a revocation and a rollback do not wait for a slow write that is being decided again', async () => {
  const keys = new Keys(platform, catalog);
  const { id } = await keys.create(admin, { role: 'runner' });
  await save('x', 'first');
  const [decidingAgain, decision] = [gate(), gate()];
  const tenant = catalog.of(admin.tenant);
  let tries = 0;
  const slow = tenant.write(admin, async () => {
    if (++tries === 1) await save('x', 'second');
    else {
      decidingAgain.open();
      await decision.opened;
    }
    return { action: 'tested' };
  });
  await decidingAgain.opened;
  await keys.revoke(admin, id);
  await changes.rollback(admin, 'x');
  decision.open();
  await slow;
  expect(tenant.log.entries.slice(-3).map(({ action }) => action)).toEqual(['key_revoked', 'rolled_back', 'tested']);
});

test('a key can be revoked when Redis is full', async () => {
  const keys = new Keys(platform, catalog);
  const { id, key } = await keys.create(admin, { role: 'runner' });
  await platform.redis.config('SET', 'maxmemory', 1);
  try {
    await expect(save('x', 'one')).rejects.toThrow(/OOM/);
    await keys.revoke(admin, id);
  } finally {
    await platform.redis.config('SET', 'maxmemory', 0);
  }
  expect(await keys.authenticate(key)).toBeUndefined();
});

test('a credential that an earlier release let into a definition is not shown', async () => {
  const body = { protocol: 'openai', key_alias: `gsk_${'aB3d'.repeat(13)}`, models: [{ name: 'm' }] };
  const entry = { id: 'e', at: '', author: 'operator', items: [{ kind: 'providers', name: 'p', version: 1, body }] };
  await platform.redis.rpush(logKey(admin.tenant), JSON.stringify(entry));
  const tenant = catalog.of(admin.tenant);
  expect((await readObject(tenant, 'admin', 'providers', 'p')).body).toEqual({ ...body, key_alias: '[secret]' });
  expect(JSON.stringify(await (await listChanges(tenant, 'admin'))[0]!())).not.toContain('gsk_');
  const shown = { protocol: 'openai', models: [{ name: 'm', extra_body: { api_key: '[secret]' } }] };
  await expect(changes.apply(admin, [{ kind: 'providers', name: 'p', body: shown }])).rejects.toThrow(/extra_body/);
});

describe('decisions on approvals', () => {
  const decision = (index: number, at: number): RunDecision => ({
    runId: `run${index}`,
    node: 'loop/0/ok',
    approved: index % 2 === 0,
    decidedBy: { id: 'key_1', name: 'Ann' },
    comment: 'Too dear',
    at,
  });

  test('are in the audit trail once, leave the log and its revision alone, and keep their comments from viewers', async () => {
    await save('x', 'one');
    const at = Date.now() + 1000;
    for (const _twice of [1, 2]) await catalog.recordDecision(admin.tenant, decision(1, at));
    const read = async (as: Caller) => (await readAuditTrail(catalog.of(admin.tenant), as, { limit: 10 })).items;
    expect(await read(admin)).toMatchObject([
      { action: 'run_rejected', author: 'key_1', author_name: 'Ann', run_id: 'run1', comment: 'Too dear' },
      { action: 'applied' },
    ]);
    expect(JSON.stringify(await read({ ...admin, role: 'viewer' }))).not.toContain('dear');
    expect([
      await platform.redis.llen(logKey(admin.tenant)),
      (await catalog.of(admin.tenant).latest()).revision,
    ]).toEqual([1, 1]);
  });

  test('leave Redis in batches, and are paged in order with the rest, each once', async () => {
    await save('x', 'one');
    const start = Date.now() - 20;
    // Many share a millisecond, they come out of order, and some come again after they have left Redis.
    const all = Array.from({ length: 530 }, (_, index) => decision(index, start + ((index * 7) % 40)));
    for (const each of [...all, ...all.slice(0, 20)]) await catalog.recordDecision(admin.tenant, each);
    expect(await bytesInRedis(admin.tenant)).toBeLessThan(20_000);

    const entries: AuditEntry[] = [];
    for (let cursor: string | null | undefined; cursor !== null;) {
      const page = await readAuditTrail(catalog.of(admin.tenant), admin, { limit: 9, cursor });
      entries.push(...page.items);
      cursor = page.next;
    }
    expect(entries.map(({ objects }) => objects[0]!).sort()).toEqual(
      ['apps/x', ...all.map(({ runId }) => `runs/${runId}`)].sort(),
    );
    expect(entries.map(({ at }) => at)).toEqual(
      entries
        .map(({ at }) => at)
        .sort()
        .reverse(),
    );
  });
});

test.each([
  ['providers', (name: string) => ({ protocol: 'openai', models: [{ name }] })],
  ['apps', (name: string) => ({ ...app(name), webhook: 'http://127.0.0.1/hook' })],
] as const)(
  "%s that an admin wrote do not gain the operator's reach by being copied or restored",
  async (kind, body) => {
    const isTrusted = ({ tenant }: Caller) => catalog.of(tenant).log.serving(kind, 'p')?.trusted;
    const staging: Caller = { ...admin, tenant: `w${workspaces}/staging` };
    const lenient = new Changes(catalog, new Outbound(['127.0.0.1']));
    await lenient.apply({ ...admin, id: 'key_1' }, [{ kind, name: 'p', body: body('theirs') }]);
    await changes.copy(staging, { from: 'dev' });
    expect(isTrusted(staging)).toBe(false);
    await changes.apply(admin, [{ kind, name: 'p', body: body('ours') }]);
    await changes.copy(staging, { from: 'dev' });
    await changes.restore(admin, kind, 'p', 1);
    expect([isTrusted(staging), isTrusted(admin)]).toEqual([true, false]);
  },
);

test('a trigger that is turned off while it is being copied stays off', async () => {
  const staging: Caller = { ...admin, tenant: `w${workspaces}/staging` };
  const saveTrigger = (as: Caller, body: object) =>
    changes.apply(as, [{ kind: 'triggers', name: 't', body: { app: 'a', cron: '@daily', ...body } }]);
  for (const as of [admin, staging]) await save('a', 'x', as).then(() => saveTrigger(as, { input: as.tenant }));
  await Promise.all([saveTrigger(staging, { enabled: false }), changes.copy(staging, { from: 'dev' })]);
  expect((await catalog.of(staging.tenant).latest()).triggers.get('t')?.enabled).toBe(false);
});
