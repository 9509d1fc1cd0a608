// Compiles every project of nest-cli.json into dist/, file by file, skipping what is up to date.
import { transformFileSync } from '@swc/core';
import { chmodSync, copyFileSync, mkdirSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { buildConsole, modifiedAt } from './build-console.mjs';
import { swcOptions } from './swc-options.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const readJson = (file) => JSON.parse(readFileSync(join(root, file), 'utf8'));
const { paths } = readJson('tsconfig.json').compilerOptions;
const options = { ...swcOptions, jsc: { ...swcOptions.jsc, baseUrl: root, paths } };

function buildFile(file) {
  const source = join(root, file);
  const target = join(root, 'dist', file.replace(/\.ts$/, '.js'));
  if (modifiedAt(target) > modifiedAt(source)) return;
  mkdirSync(dirname(target), { recursive: true });
  if (file.endsWith('.ts')) writeFileSync(target, transformFileSync(source, options).code);
  else copyFileSync(source, target);
}

for (const { sourceRoot } of Object.values(readJson('nest-cli.json').projects)) {
  if (!modifiedAt(join(root, sourceRoot))) continue;
  for (const name of readdirSync(join(root, sourceRoot), { recursive: true })) {
    if (/\.(ts|lua|yaml)$/.test(name) && !/\.(test|d)\.ts$/.test(name)) buildFile(join(sourceRoot, name));
  }
}
buildConsole(root);
const bin = join(root, readJson('package.json').bin.gearbox);
if (modifiedAt(bin)) chmodSync(bin, 0o755);
