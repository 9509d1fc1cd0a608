import { stringifyJson } from '@gearbox/contracts';
import type { RunContext } from '../engine/run-context';
import { stateOf } from '../engine/tasks';
import { type ArchiveIndex, PART_BYTES, placeOf } from '../store/archives';
import type { RunAddress } from '../store/keys';
import type { Entry, Field } from '../store/protocol';
import { field, SUMMARY_FIELDS } from '../store/records';
import { ENTRIES_A_PAGE, type RunStore } from '../store/run-store';

/** What reading a run itself needs: the fields of its root and its own nodes, and those that belong to no task. */
const belongsInIndex = (name: string): boolean => name[1] !== ':' || (/^[to]:/.test(name) && !name.includes('/'));

/** With the marks of its models, a call that is reported late does not count the run twice in usage. */
const belongsInSummary = (name: string): boolean =>
  SUMMARY_FIELDS.includes(name) || name.startsWith(field.usedModel(''));

export const isLedgerMark = (name: string): boolean => name.startsWith(field.ledger(''));

export async function isArchived({ tx }: RunContext): Promise<boolean> {
  return (await tx.read(field.archived)) !== undefined;
}

/** Holds the names of all fields, and the values of one blob's worth at a time. */
async function packFields(
  store: RunStore,
  run: RunAddress,
): Promise<Pick<ArchiveIndex, 'fields' | 'fieldParts'> & { names: string[] }> {
  const sizes = new Map<string, number>();
  let [small, total]: [Field[], number] = [[], 0];
  for await (const page of store.fieldPages(run)) {
    for (const [name, { length }] of page) total += sizes.set(name, length).get(name) ?? 0;
    small = total <= PART_BYTES ? small.concat(page) : [];
  }
  const names = [...sizes.keys()];
  if (total <= PART_BYTES) return { fields: small, names };

  const rest = names.filter((name) => !belongsInIndex(name)).sort((a, b) => (placeOf(a) < placeOf(b) ? -1 : 1));
  const fieldParts: ArchiveIndex['fieldParts'] = [];
  for (let [start, end, bytes] = [0, 0, 0]; start < rest.length; [start, bytes] = [end, 0]) {
    while (end < rest.length && bytes < PART_BYTES) bytes += sizes.get(rest[end++] as string) ?? 0;
    const part = await store.fields(run, rest.slice(start, end));
    fieldParts.push([placeOf(rest[start] as string), await store.archives.writePart(run.id, part)]);
  }
  return { fields: await store.fields(run, names.filter(belongsInIndex)), fieldParts, names };
}

async function packEntries(store: RunStore, run: RunAddress): Promise<Pick<ArchiveIndex, 'entries' | 'entryParts'>> {
  const entryParts: ArchiveIndex['entryParts'] = [];
  let [entries, bytes, lastId]: [Entry[], number, number] = [[], 0, 0];
  for (let isLast = false; !isLast;) {
    const page = await store.entries(run, lastId);
    isLast = page.length < ENTRIES_A_PAGE;
    for (const entry of page) {
      entries.push(entry);
      lastId = entry[0];
      if ((bytes += entry[1].length) < PART_BYTES) continue;
      entryParts.push([lastId, await store.archives.writePart(run.id, entries)]);
      [entries, bytes] = [[], 0];
    }
  }
  return { entries, entryParts };
}

/** Moves a run that has ended out of Redis: its contents to the blob store, and then its summary to the history. */
export async function archive(store: RunStore, run: RunContext): Promise<void> {
  const { tx, header, epoch } = run;
  const { end } = await stateOf(run);
  tx.clearTimer('archive');
  if (!end) return;
  // Every commit changes the counters, so none that comes between is lost with the hash.
  const counters = await tx.counters();
  let { commits = 0 } = counters;
  const isSummary = await isArchived(run);
  const { names, ...packed } = await packFields(store, header);
  const index = isSummary ? undefined : { ...packed, ...(await packEntries(store, header)) };
  const summary = new Map(packed.fields.filter(([name]) => isSummary || belongsInSummary(name)));
  // If the run has changed or left meanwhile, what was read is only a part. The commit then fails, and this is done again.
  if (await tx.hasChanged(field.counters)) return;

  await store.userUsage.save(header, counters);
  if (index) await store.archives.writeIndex(header.id, epoch, index);
  summary.delete(field.restored);
  const save = (): Promise<boolean> => {
    summary.set(field.archived, String(epoch)).set(field.counters, stringifyJson({ ...counters, commits, bytes: 0 }));
    const isUnsettled = summary.has(field.unanswered);
    return store.endedRuns.save({ header, end, commits, isUnsettled, fields: [...summary] });
  };
  while (!(await save())) {
    const other = await store.endedRuns.find(header);
    if (await tx.hasChanged(field.counters)) return;
    // Redis was restored to before that ending, and the run has ended anew. The sum keeps later states of it in order.
    commits += other?.commits ?? 0;
  }
  tx.remove(header, names.filter(isLedgerMark).map(placeOf), names.includes(field.restored) ? { commits } : undefined);
}

/** Brings an archived run back whole, so that it can be retried. */
export async function unarchive(store: RunStore, { tx, header, epoch }: RunContext): Promise<void> {
  const stored = await store.archives.open(header.id, epoch);
  let entries: Entry[] = [];
  for (let count = -1; count < entries.length;) {
    count = entries.length;
    entries = entries.concat(await stored.entriesAfter(entries.at(-1)?.[0] ?? 0));
  }
  tx.unarchive(header, await stored.fieldsBelow(''), entries);
  tx.setTimer('archive', tx.now);
}
