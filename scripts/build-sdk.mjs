// Writes gearbox/sdk as ES modules, with its declarations, unless they are up to date.
import { transformFileSync } from '@swc/core';
import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { fileURLToPath } from 'node:url';
import { swcOptions } from './swc-options.mjs';

const root = fileURLToPath(new URL('..', import.meta.url));
const output = join(root, 'dist/sdk');
const outDir = join(output, 'types');
const modifiedAt = (file) => statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const builtAt = modifiedAt(join(output, 'index.mjs'));
const sources = ['libs/sdk', 'libs/contracts'].flatMap((folder) =>
  readdirSync(join(root, folder), { recursive: true }).map((name) => join(root, folder, name)),
);
if (sources.every((file) => modifiedAt(file) < builtAt)) process.exit(0);

// swc cannot infer the types of zod's schemas.
const { default: ts } = await import('typescript');
const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), (file) => ts.sys.readFile(file));
const { options } = ts.parseJsonConfigFileContent({ ...config, include: ['libs/sdk'] }, ts.sys, root);
const program = ts.createProgram([join(root, 'libs/sdk/src/index.ts')], {
  ...options,
  types: ['node'],
  noEmit: false,
  declaration: true,
  emitDeclarationOnly: true,
  rootDir: join(root, 'libs'),
  outDir,
});
rmSync(output, { recursive: true, force: true });
const { diagnostics } = program.emit(undefined, (file, text) => {
  const contracts = relative(dirname(file), join(outDir, 'contracts/src')).replaceAll('\\', '/');
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, text.replaceAll('@gearbox/contracts', contracts));
});
if (diagnostics.length > 0)
  throw new Error(diagnostics.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n')).join('\n'));

const source = join(root, 'libs/sdk/src');
for (const name of readdirSync(source).filter((file) => !file.endsWith('.test.ts'))) {
  const { code } = transformFileSync(join(source, name), { ...swcOptions, module: { type: 'es6' } });
  writeFileSync(join(output, name.replace(/ts$/, 'mjs')), code.replace(/(from '\.\/[\w-]+)'/g, "$1.mjs'"));
}
