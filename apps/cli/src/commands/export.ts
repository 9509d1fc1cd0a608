import { stringifyYaml } from '@gearbox/contracts/yaml';
import { everyItem, type TestSet } from '@gearbox/sdk';
import { existsSync, mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { connect } from '../connection';
import { KINDS } from '../definition-files';
import { type OutputOptions, printJson, warn } from '../output';

/** Files of an earlier export stay, and `apply` would bring back what has been deleted since. */
function warnOfOtherFiles(folder: string, written: string[]): void {
  const ours = new Set(written);
  for (const name of existsSync(folder) ? readdirSync(folder) : [])
    if (!name.startsWith('.') && !ours.has(join(folder, name)))
      warn(`${join(folder, name)} is not from this export, and "apply" would read it too.`);
}

/** Writes what `apply` reads. Secrets cannot be read back, and built-in apps belong to Gearbox, so both are left out. */
export async function exportCatalog(folder: string, { json }: OutputOptions): Promise<void> {
  const client = connect();
  const written: string[] = [];
  const apps = await everyItem((page) => client.catalog('apps').list(page));
  for (const kind of KINDS.filter((name) => name !== 'secrets')) {
    const objects = kind === 'apps' ? apps : await everyItem((page) => client.catalog(kind).list(page));
    for (const { name, version, body } of objects) {
      if (version === 0) continue;
      if (body === null) throw new Error(`The blob store lacks ${kind}/${name}. Save it again, or delete it.`);
      if (kind === 'test-sets' && !apps.some((app) => app.name === (body as TestSet).app)) {
        warn(`${kind}/${name} is left out, as its app has only drafts, which are not exported.`);
        continue;
      }
      const path = join(folder, kind, `${name}.yaml`);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, stringifyYaml(body));
      written.push(path);
    }
    warnOfOtherFiles(join(folder, kind), written);
  }
  if (json) printJson({ files: written });
  else console.log(written.length > 0 ? written.join('\n') : 'The catalog is empty.');
}
