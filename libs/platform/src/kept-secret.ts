import { randomBytes, randomUUID } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const read = (path: string): string => readFileSync(path, 'utf8').trim();

export function isKeptSecret(folder: string, file: string, secret: string): boolean {
  const path = join(folder, file);
  return existsSync(path) && read(path) === secret;
}

/** A random value that is made once and kept in a file. Processes that start together agree on it. */
export function keptSecret(folder: string, file: string, prefix = ''): string {
  const path = join(folder, file);
  if (!existsSync(path)) {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const draft = `${path}.${randomUUID()}`;
    writeFileSync(draft, `${prefix}${randomBytes(32).toString('base64url')}\n`, { mode: 0o600, flush: true });
    try {
      linkSync(draft, path);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    } finally {
      rmSync(draft);
    }
  }
  return read(path);
}
