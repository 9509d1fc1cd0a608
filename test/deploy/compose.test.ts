import { appendFileSync, cpSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parseEnv } from 'node:util';
import { Api } from '../support/api';
import { blockWith } from '../support/manual';
import { freePort, until } from '../support/processes';
import { describeWithPrograms, outputOf, ROOT, Scratch } from '../support/programs';
import { TestRedis } from '../support/redis';
import { type Container, Containers } from './containers';

interface Service {
  command: string[];
  environment: Record<string, string>;
  volumes?: { source: string; target: string }[];
  ports?: { host_ip: string; target: number }[];
  extra_hosts?: string[];
  tmpfs?: string[];
  healthcheck?: { test: string[] };
}

describeWithPrograms(['docker-compose', 'openssl'], 'docker-compose.yml', () => {
  const project = new Scratch();
  const containers = new Containers();
  let services: Record<string, Service>;
  let secrets: Record<string, string>;

  const config = (env: Record<string, string> = {}) =>
    outputOf(['docker-compose', 'config', '--format', 'json'], {
      cwd: project.folder,
      env: { PATH: process.env.PATH, ...env },
    });

  beforeAll(async () => {
    for (const file of ['docker-compose.yml', 'docker-compose.cluster.yml'])
      cpSync(join(ROOT, file), project.path(file));
    symlinkSync(join(ROOT, 'docs'), project.path('docs'));
    await outputOf(['bash', '-ec', blockWith('docs/deploy.md', 'sh', '> .env')], { cwd: project.folder });
    secrets = parseEnv(readFileSync(project.path('.env'), 'utf8')) as Record<string, string>;
    ({ services } = JSON.parse(await config()) as { services: typeof services });
  });
  afterAll(() => Promise.all([containers.stop(), project.stop()]));

  test('has no default for any secret', async () => {
    expect(Object.keys(secrets)).toHaveLength(6);
    for (const name of Object.keys(secrets)) await expect(config({ [name]: '' })).rejects.toThrow(name);
  });

  test('publishes only the API, on loopback, and checks the health of everything', () => {
    const all = Object.entries(services);
    expect(all.flatMap(([name, { ports = [] }]) => ports.map(({ host_ip }) => [name, host_ip]))).toEqual([
      ['api', '127.0.0.1'],
    ]);
    expect(all.filter(([, { healthcheck }]) => !healthcheck)).toEqual([]);
  });

  test('keeps the API on the port that it publishes, whatever .env says', async () => {
    appendFileSync(project.path('.env'), 'GEARBOX_PORT=9000\n');
    const { api } = (JSON.parse(await config()) as { services: typeof services }).services;
    expect(api!.environment.GEARBOX_PORT).toBe(String(api!.ports![0]!.target));
  });

  test('lets the workers reach the host, and npx write and run in its home', () => {
    for (const name of ['llm', 'ingest', 'retrieve'])
      expect(services[name]!.extra_hosts).toEqual([expect.stringMatching(/^host\.docker\.internal.host-gateway$/)]);
    expect(services.tool!.tmpfs).toContainEqual(expect.stringMatching(/^\/home\/node:exec,uid=1000/));
  });

  test("with the cluster's override, the nodes form a cluster once, and every process is pointed at it", async () => {
    const withCluster = (
      JSON.parse(await config({ COMPOSE_FILE: 'docker-compose.yml:docker-compose.cluster.yml' })) as {
        services: typeof services;
      }
    ).services;
    expect(withCluster.redis).toBeUndefined();
    for (const name of ['api', 'llm', 'tool', 'ingest', 'retrieve'])
      expect(withCluster[name]!.environment.REDIS_URL).toBe(`redis://:${secrets.REDIS_PASSWORD}@redis-1:6379`);

    const nodes = await Promise.all(
      [1, 2, 3].map(async (number) =>
        TestRedis.start([...withCluster[`redis-${number}`]!.command.slice(1), '--cluster-port', `${await freePort()}`]),
      ),
    );
    try {
      const { command, environment } = withCluster['redis-cluster']!;
      const onLoopback = command.map((word) =>
        word
          .replace('-h 172.29.0.11', `-p ${nodes[0]!.port}`)
          .replace(/172\.29\.0\.1(\d):6379/g, (_, number: string) => `127.0.0.1:${nodes[Number(number) - 1]!.port}`),
      );
      const create = () => outputOf(onLoopback, { env: { PATH: process.env.PATH, ...environment } });
      expect(await create()).toContain('All 16384 slots covered');
      expect(await create()).toBe('');
    } finally {
      await Promise.all(nodes.map((node) => node.stop()));
    }
  });

  test('its commands, variables and health checks run the main job', async () => {
    const containerOf = (name: string): Container => {
      const { command, environment, volumes = [], healthcheck } = services[name]!;
      const mounts = Object.fromEntries(volumes.map(({ target, source }) => [target, source]));
      return { name, args: command, env: environment, mounts, probes: [healthcheck!.test.slice(1)] };
    };
    const ours = Object.keys(services).filter((name) => 'build' in services[name]!);
    await containers.start(['redis', 'postgres', ...ours].map(containerOf));

    const api = new Api(
      `http://${containers.addressOf('api')}:${services.api!.ports![0]!.target}`,
      secrets.GEARBOX_ADMIN_KEY!,
    );
    await api.put('/v1/secrets/wiki', { value: secrets.GEARBOX_WIKI_TOKEN });
    const wiki = {
      endpoint: `http://${containers.addressOf('wiki')}:8090/mcp`,
      auth: { type: 'bearer', key_alias: 'wiki' },
    };
    expect(await containers.runMainJob(api, wiki, ['wiki_get_article', { name: 'guarantees' }])).toContain('202 means');
    await until(() => containers.traced.size === 2);
    expect(await Promise.all(ours.map((name) => containers.terminate(name)))).toEqual(ours.map(() => 0));
  }, 180_000);
});
