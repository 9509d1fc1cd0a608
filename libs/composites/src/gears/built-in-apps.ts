import { GEARS, type Graph, graphSchema, modelsOf, type Snapshot } from '@gearbox/contracts';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';

const load = (name: string): Graph => graphSchema.parse(parse(readFileSync(join(__dirname, `${name}.yaml`), 'utf8')));

const FAST = load('ask-fast');
const QUOTING = load('ask-without-model');

/** The apps that every workspace has until it saves its own under the same name. */
export function builtInApps(snapshot: Snapshot): Map<string, Graph> {
  const hasModel = modelsOf(snapshot, 'chat').length > 0;
  return new Map(GEARS.slice(0, 1).map((gear) => [`ask-${gear}`, hasModel ? FAST : QUOTING]));
}
