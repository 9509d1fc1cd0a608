import { Gearbox } from '@gearbox/sdk';
import { existsSync, readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';

export const setting = (name: string): string | undefined => process.env[name]?.trim() || undefined;

export const dataFolder = (): string => resolve(process.env.GEARBOX_DATA_DIR || '.gearbox');

/** A local `up` leaves its address here. */
export const ADDRESS_FILE = 'url';

/** Stands in the data folder while `restore` fills it. */
export const UNFINISHED_RESTORE_FILE = 'restoring';

/** Refuses settings that put a store outside the data folder. */
export function assertOwnStores(): void {
  const names = ['REDIS_URL', 'DATABASE_URL', 'GEARBOX_BLOB_URL', 'QDRANT_URL'].filter(setting);
  if (names.length > 0)
    throw new Error(
      `This command covers only the data folder, and ${names.join(', ')} puts a store outside it. See "Backup and restore" in the manual.`,
    );
}

function kept(file: string): string | undefined {
  const path = join(dataFolder(), file);
  return existsSync(path) ? readFileSync(path, 'utf8').trim() : undefined;
}

export const operatorKey = (): string | undefined => setting('GEARBOX_ADMIN_KEY') ?? kept('admin.key');

/** How long a command that has work under way waits for the API to come back. */
export const RESTART_MS = 30_000;

/** By default it soon gives up, as the address may simply be wrong. */
export function connect(retryMs = 3000): Gearbox {
  const localUrl = kept(ADDRESS_FILE) ?? `http://127.0.0.1:${setting('GEARBOX_PORT') ?? 8080}`;
  const url = setting('GEARBOX_URL') ?? localUrl;
  // The data folder's key is never sent to another server.
  const key = setting('GEARBOX_KEY') ?? (url === localUrl ? operatorKey() : setting('GEARBOX_ADMIN_KEY'));
  if (!key) throw new Error('No key was found. Set GEARBOX_KEY, or run this in the folder where "gearbox up" runs.');
  return new Gearbox({
    url,
    key,
    workspace: setting('GEARBOX_WORKSPACE'),
    environment: setting('GEARBOX_ENVIRONMENT'),
    retryMs,
  });
}
