import { appendFileSync, chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { runTool } from './run-tool.mjs';
import { buildIfStale, filesIn, ROOT } from './stale.mjs';

const readJson = (file) => JSON.parse(readFileSync(join(ROOT, file), 'utf8'));

/** Nest's own `deleteOutDir` would take the console and the SDK too, which are slow to bundle again. */
function removeOutputWithoutSource() {
  const outputs = ['dist/apps', 'dist/libs'].flatMap(filesIn);
  for (const output of outputs.filter((file) => !file.startsWith(join('dist/apps/console/'))))
    if (!existsSync(join(ROOT, relative('dist', output).replace(/\.js$/, '.ts')))) rmSync(join(ROOT, output));
}

/** swc exports through getters, which every call into another file would run. No export ever changes. */
function flattenExports() {
  for (const file of filesIn('dist/libs').filter((name) => name.endsWith('.js')))
    appendFileSync(
      join(ROOT, file),
      "\nmodule.exports = Object.defineProperty({ ...exports }, '__esModule', { value: true });\n",
    );
}

/** Compiles the apps and the libraries with `nest build`. */
export function buildApps() {
  const { projects } = readJson('nest-cli.json');
  const apps = Object.values(projects).filter(({ type }) => type === 'application');
  return buildIfStale('apps', ['libs', ...apps.map(({ root }) => root)], () => {
    removeOutputWithoutSource();
    runTool('@nestjs/cli/bin/nest.js', ['build'], { stdio: ['ignore', 'ignore', 'inherit'] });
    flattenExports();
    chmodSync(join(ROOT, readJson('package.json').bin.gearbox), 0o755);
  });
}
