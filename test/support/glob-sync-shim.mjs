// The MCP conformance suite imports fs.globSync, which Node 20 lacks, for a command that the tests never run.
import { register } from 'node:module';
import { isMainThread } from 'node:worker_threads';

const FS_WITH_GLOB = 'data:text/javascript,export * from "node:fs"; export const globSync = undefined;';

export function resolve(specifier, context, next) {
  const isSuite = context.parentURL?.includes('/@modelcontextprotocol/conformance/dist/');
  return specifier === 'fs' && isSuite ? { url: FS_WITH_GLOB, shortCircuit: true } : next(specifier, context);
}

if (isMainThread) register(import.meta.url);
