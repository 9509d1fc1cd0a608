import { everyItem, type Json } from '@gearbox/sdk';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { connect } from '../connection';
import { KINDS } from '../definition-files';
import { type OutputOptions, printJson } from '../output';

/** Writes what `apply` reads. Secrets cannot be read back, and built-in apps belong to Gearbox, so both are left out. */
export async function exportCatalog(folder: string, { json }: OutputOptions): Promise<void> {
  const client = connect();
  const written: string[] = [];
  for (const kind of KINDS.filter((name) => name !== 'secrets')) {
    for (const { name, version, body } of await everyItem((page) => client.catalog(kind).list(page))) {
      if (version === 0) continue;
      const path = join(folder, kind, `${name}.yaml`);
      mkdirSync(dirname(path), { recursive: true });
      writeFileSync(path, stringify(body as Json, { lineWidth: 0, aliasDuplicateObjects: false }));
      written.push(path);
    }
  }
  if (json) printJson({ files: written });
  else console.log(written.length > 0 ? written.join('\n') : 'The catalog is empty.');
}
