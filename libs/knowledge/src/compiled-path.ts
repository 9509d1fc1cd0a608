import { join } from 'node:path';

/** Where a file of this library is once built. Threads and child processes cannot load TypeScript, as jest can. */
export function compiledPath(file: string): string {
  return join(__dirname, __filename.endsWith('.ts') ? '../../../dist/libs/knowledge/src' : '.', `${file}.js`);
}
