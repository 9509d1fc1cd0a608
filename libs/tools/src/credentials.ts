import type { ServerAccess } from './server-access';

export interface Credentials {
  token: string | undefined;
  env: Record<string, string>;
}

export async function resolveCredentials(access: ServerAccess): Promise<Credentials> {
  const { auth, env = {} } = access.server;
  const variables = Object.entries(env).map(
    async ([name, value]) => [name, typeof value === 'string' ? value : await access.secret(value.key_alias)] as const,
  );
  return {
    env: Object.fromEntries(await Promise.all(variables)),
    token: auth && (await access.secret(auth.key_alias)),
  };
}
