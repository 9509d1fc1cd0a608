import { spawnSync } from 'node:child_process';
import { readFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';

const SOURCES = ['apps/console', 'libs/sdk/src', 'libs/contracts/src'];

export const modifiedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const filesIn = (folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name));

/** Bundles the console with Vite, unless nothing that it is made of has changed. */
export function buildConsole(root) {
  const output = join(root, 'dist/apps/console');
  // Written last, so that a build that was interrupted is done again.
  const stamp = join(output, '.built');
  const builtAt = modifiedAt(stamp);
  const sources = [join(root, 'package-lock.json'), ...SOURCES.flatMap((folder) => filesIn(join(root, folder)))];
  if (sources.every((file) => modifiedAt(file) < builtAt)) return;

  const { status } = spawnSync(process.execPath, [join(root, 'node_modules/vite/bin/vite.js'), 'build', '-l', 'warn'], {
    cwd: join(root, 'apps/console'),
    env: { ...process.env, NODE_ENV: 'production' },
    stdio: 'inherit',
  });
  if (status !== 0) process.exit(status ?? 1);
  for (const file of filesIn(join(output, 'assets')).filter((name) => /\.(js|css)$/.test(name)))
    writeFileSync(`${file}.gz`, gzipSync(readFileSync(file), { level: 9 }));
  writeFileSync(stamp, '');
}
