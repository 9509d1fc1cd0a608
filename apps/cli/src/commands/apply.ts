import { LIMITS } from '@gearbox/contracts/limits';
import { ApiError, type ChangedItem, type ChangeItem, stringifyJson } from '@gearbox/sdk';
import { connect } from '../connection';
import { KINDS, readDefinitions } from '../definition-files';
import { type OutputOptions, printable, printJson, warn } from '../output';

function describeVersions({ version, from_version, track, percent }: ChangedItem): string {
  const from = from_version === null || from_version === version ? '' : `, after ${from_version}`;
  if (track === 'draft') return `version ${version}, as a draft`;
  return `version ${version}${from}${track === 'canary' ? `, as a canary with ${percent}% of runs` : ''}`;
}

const bytesOf = (items: ChangeItem[]): number => Buffer.byteLength(stringifyJson(items));

/** Splitting the request unasked would break "all or none", so that is left to the user. */
function withAdvice(error: unknown, items: ChangeItem[]): unknown {
  if (!(error instanceof ApiError) || error.problem.status !== 413) return error;
  if (items.length === 1 || bytesOf(items) <= LIMITS.bodyBytes) return error;
  const parts = KINDS.flatMap((kind) => {
    const ofKind = items.filter((item) => item.kind === kind);
    return ofKind.length > 0 ? `${kind} (${(bytesOf(ofKind) / 2 ** 20).toFixed(1)} MB)` : [];
  });
  const detail = `One apply holds ${LIMITS.bodyBytes / 2 ** 20} MB, so nothing was saved. Apply a folder at a time, or a file at a time where that is still too large, in this order: ${parts.join(', ')}.`;
  return new ApiError({ ...error.problem, detail });
}

export async function apply(
  path: string,
  { dryRun, json, canary, draft }: OutputOptions & { dryRun?: boolean; canary?: number; draft?: boolean },
): Promise<void> {
  const given = readDefinitions(path).map((item) => (item.kind === 'apps' ? { ...item, canary, draft } : item));
  const result = await connect()
    .apply({ items: given, dry_run: dryRun })
    .catch((error: unknown) => {
      throw withAdvice(error, given);
    });
  if (json) return printJson(result);
  const { items, warnings, change_id } = result;
  for (const item of items) {
    const { kind, name, action, diff } = item;
    console.log(`${action.padEnd(9)} ${kind}/${name} (${describeVersions(item)})`);
    if (dryRun && diff) console.log(printable(diff).trimEnd().replace(/^/gm, '    '));
  }
  for (const warning of warnings) warn(warning);
  if (dryRun) console.log('Nothing was saved.');
  if (change_id) console.log(`This waits for another admin to approve the change ${change_id}.`);
}
