import { readFileSync, writeFileSync } from 'node:fs';
import { Agent, request } from 'undici';
import type { Body } from '../support/api';
import { freePort, until } from '../support/processes';
import { makeCertificate, type Scratch } from '../support/programs';

const TOKEN = 'token-for-tests';

/** A real kube-apiserver on etcd, without nodes or controllers. */
export async function startApiServer(scratch: Scratch) {
  const { cert, key } = await makeCertificate(scratch);
  const [etcd, peer] = [`http://127.0.0.1:${await freePort()}`, `http://127.0.0.1:${await freePort()}`];
  const port = await freePort();
  const serve = (program: string, flags: object) =>
    scratch.serve([program, ...Object.entries(flags).map(([name, value]) => `--${name}=${value}`)]);
  writeFileSync(scratch.path('tokens.csv'), `${TOKEN},admin,1,system:masters\n`);
  serve('etcd', {
    'listen-client-urls': etcd,
    'advertise-client-urls': etcd,
    'listen-peer-urls': peer,
    'initial-advertise-peer-urls': peer,
    'initial-cluster': `default=${peer}`,
    'unsafe-no-fsync': true,
  });
  serve('kube-apiserver', {
    'etcd-servers': etcd,
    'bind-address': '127.0.0.1',
    'advertise-address': '127.0.0.1',
    'endpoint-reconciler-type': 'none',
    'secure-port': port,
    'tls-cert-file': cert,
    'tls-private-key-file': key,
    'token-auth-file': scratch.path('tokens.csv'),
    'service-account-issuer': 'test',
    'service-account-key-file': cert,
    'service-account-signing-key-file': key,
    // No controller is there to make the default account.
    'disable-admission-plugins': 'ServiceAccount',
  });

  const dispatcher = new Agent({ connect: { ca: readFileSync(cert) } });
  async function call(path: string, object?: object) {
    const { statusCode, headers, body } = await request(`https://127.0.0.1:${port}${path}`, {
      dispatcher,
      method: object ? 'PATCH' : 'GET',
      headers: { authorization: `Bearer ${TOKEN}`, ...(object && { 'content-type': 'application/apply-patch+yaml' }) },
      body: object && JSON.stringify(object),
    });
    const text = await body.text();
    if (statusCode >= 300 || headers.warning)
      throw new Error(`${path}: ${statusCode} ${String(headers.warning ?? text)}`);
    return text;
  }
  await until(() => call('/readyz'), 120_000).catch((error: unknown) => {
    throw new Error(scratch.log.slice(-2000), { cause: error });
  });

  return {
    /** Applies an object strictly. A warning, such as Pod Security's, rejects too. */
    async apply(object: Body) {
      const { apiVersion, kind, metadata } = object;
      const group = apiVersion === 'v1' ? '/api/v1' : `/apis/${apiVersion}`;
      const { name } = await until(async () =>
        JSON.parse(await call(group)).resources.find(
          (resource: Body) => resource.kind === kind && !resource.name.includes('/'),
        ),
      );
      const namespace = metadata.namespace ? `/namespaces/${metadata.namespace}` : '';
      await call(`${group}${namespace}/${name}/${metadata.name}?fieldManager=test&fieldValidation=Strict`, object);
    },
    close: () => dispatcher.destroy(),
  };
}
