import { S3 } from '@aws-sdk/client-s3';
import { writeFileSync } from 'node:fs';
import { freePort, until } from './processes';
import { Scratch } from './programs';

const credentials = { accessKeyId: 'test-access-key', secretAccessKey: 'test-secret-key' };
const region = 'us-east-1';

/** SeaweedFS on loopback, checking signatures, with one bucket named `gearbox`. */
export async function startS3() {
  const scratch = new Scratch();
  const identity = {
    name: 'test',
    credentials: [{ accessKey: credentials.accessKeyId, secretKey: credentials.secretAccessKey }],
    actions: ['Admin', 'Read', 'Write', 'List'],
  };
  writeFileSync(scratch.path('s3.json'), JSON.stringify({ identities: [identity] }));
  const ports: Record<string, number> = {};
  for (const part of ['master', 'volume', 'filer', 's3'])
    for (const name of [`${part}.port`, `${part}.port.grpc`]) ports[name] = await freePort();
  const options = {
    ...ports,
    ip: '127.0.0.1',
    dir: scratch.folder,
    s3: true,
    's3.config': scratch.path('s3.json'),
    's3.port.iceberg': 0,
    'master.telemetry': false,
    'master.peers': 'none',
    'master.volumeSizeLimitMB': 16,
    'volume.max': 32,
    'volume.minFreeSpace': '0',
  };
  scratch.serve(['weed', 'server', ...Object.entries(options).map(([name, value]) => `-${name}=${value}`)]);

  const endpoint = `http://127.0.0.1:${ports['s3.port']}`;
  const config = { endpoint, region, credentials };
  const client = new S3({ ...config, forcePathStyle: true });
  await until(() => client.createBucket({ Bucket: 'gearbox' }), 90_000).catch(async (error: unknown) => {
    await scratch.stop();
    throw new Error(scratch.log, { cause: error });
  });
  return {
    config,
    env: {
      AWS_ENDPOINT_URL_S3: endpoint,
      AWS_REGION: region,
      AWS_ACCESS_KEY_ID: credentials.accessKeyId,
      AWS_SECRET_ACCESS_KEY: credentials.secretAccessKey,
      AWS_EC2_METADATA_DISABLED: 'true',
    },
    keysUnder: async (Prefix: string) =>
      (await client.listObjectsV2({ Bucket: 'gearbox', Prefix })).Contents?.map(({ Key }) => Key!) ?? [],
    stop: () => scratch.stop(),
  };
}

export type TestS3 = Awaited<ReturnType<typeof startS3>>;
