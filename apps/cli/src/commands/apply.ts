import { connect } from '../connection';
import { readDefinitions } from '../definition-files';
import { type OutputOptions, printJson } from '../output';

export async function apply(path: string, { dryRun, json }: OutputOptions & { dryRun?: boolean }): Promise<void> {
  const result = await connect().apply({ items: readDefinitions(path), dry_run: dryRun });
  if (json) return printJson(result);
  const { items, warnings, change_id } = result;
  for (const { kind, name, version, action, diff } of items) {
    console.log(`${action.padEnd(9)} ${kind}/${name} (version ${version})`);
    if (dryRun && diff) console.log(diff.trimEnd().replace(/^/gm, '    '));
  }
  for (const warning of warnings) console.error(`warning: ${warning}`);
  if (dryRun) console.log('Nothing was saved.');
  if (change_id) console.log(`This waits for another admin to approve the change ${change_id}.`);
}
