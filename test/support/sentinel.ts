import { writeFileSync } from 'node:fs';
import { freePort, until } from './processes';
import { makeCertificate, outputOf, Scratch } from './programs';
import { REDIS_CLI, REDIS_PROGRAM, TestRedis } from './redis';

const NAME = 'Gearbox-main';
const PASSWORD = 'p@ss/word';
const SENTINEL_PASSWORD = 'sentinel-password';

/** A primary, a replica and a Sentinel. Gearbox reaches them by mutual TLS with passwords, and the test on plain ports. */
export async function startSentinelGroup(downAfterMs: number) {
  const scratch = new Scratch();
  const { cert, key } = await makeCertificate(scratch);
  const tls = { 'tls-cert-file': cert, 'tls-key-file': key, 'tls-ca-cert-file': cert, 'tls-replication': 'yes' };
  const [primaryPort, replicaPort, sentinelPort, controlPort] = [
    await freePort(),
    await freePort(),
    await freePort(),
    await freePort(),
  ];
  const startServer = (port: number, ...more: string[]) =>
    TestRedis.start([
      ...Object.entries({ ...tls, 'tls-port': `${port}`, 'repl-diskless-sync-delay': '0' }).flatMap(([name, value]) => [
        `--${name}`,
        value,
      ]),
      ...`--user gearbox on >${PASSWORD} ~* &* +@all`.split(' '),
      ...more,
    ]);
  const primary = await startServer(primaryPort);
  const replica = await startServer(replicaPort, '--replicaof', '127.0.0.1', `${primaryPort}`);
  await until(() => primary.command('INFO', 'replication').includes('state=online'));

  const config = {
    ...tls,
    bind: '127.0.0.1',
    port: controlPort,
    'tls-port': sentinelPort,
    requirepass: SENTINEL_PASSWORD,
    'sentinel monitor': `${NAME} 127.0.0.1 ${primaryPort} 1`,
    'sentinel down-after-milliseconds': `${NAME} ${downAfterMs}`,
  };
  writeFileSync(
    scratch.path('sentinel.conf'),
    Object.entries(config)
      .map((line) => `${line.join(' ')}\n`)
      .join(''),
  );
  scratch.serve([REDIS_PROGRAM, scratch.path('sentinel.conf'), '--sentinel']);
  const tell = (command: string) =>
    outputOf([REDIS_CLI, '-p', `${controlPort}`, '-a', SENTINEL_PASSWORD, 'SENTINEL', command, NAME]);
  await until(async () => /master-link-status\nok/.test(await tell('REPLICAS')));

  const credentials = `gearbox:${encodeURIComponent(PASSWORD)}`;
  return {
    primary,
    replica,
    primaryPort,
    directUrl: `rediss://${credentials}@127.0.0.1:${primaryPort}`,
    env: {
      REDIS_URL: `rediss://${credentials}@${NAME}`,
      // Nothing listens at the first, as when a Sentinel is down.
      REDIS_SENTINELS: `127.0.0.1:${await freePort()},127.0.0.1:${sentinelPort}`,
      REDIS_SENTINEL_PASSWORD: SENTINEL_PASSWORD,
      REDIS_TLS_CA_FILE: cert,
      REDIS_TLS_CERT_FILE: cert,
      REDIS_TLS_KEY_FILE: key,
    },
    failOver: () => until(async () => (await tell('FAILOVER')).startsWith('OK')),
    stop: () => Promise.all([scratch.stop(), primary.stop(), replica.stop()]),
  };
}

export type SentinelGroup = Awaited<ReturnType<typeof startSentinelGroup>>;
