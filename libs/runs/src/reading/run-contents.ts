import { placeOf } from '../store/archives';
import type { RunAddress } from '../store/keys';
import { loadNotes } from '../store/notes';
import { type PackedAttempt, unpackAttempt } from '../store/packed-attempt';
import {
  ATTEMPT_PREFIX,
  type AttemptRecord,
  field,
  type RunHeader,
  type StoredOutcome,
  SUMMARY_FIELDS,
  type TaskRecord,
} from '../store/records';
import type { RunStore } from '../store/run-store';
import { RunView } from './run-view';

/** Made once: `localeCompare` with options makes a collator for each comparison. */
const PATH_ORDER = new Intl.Collator('en', { numeric: true });

/** Everything that a run has stored, or all that belongs to one of its nodes, whether it is in Redis or archived. */
export class RunContents {
  readonly header: RunHeader;

  private constructor(
    private readonly store: RunStore,
    private readonly view: RunView,
    private readonly fields: Map<string, string>,
    private readonly node: string,
  ) {
    this.header = view.header;
  }

  static async read(store: RunStore, address: RunAddress, node = ''): Promise<RunContents> {
    const scanned = await store.fieldsBelow(address, node);
    // Read after the scan, as the run may be archived during it.
    const view = await RunView.read(store, address);
    const archived = await (await view.archive())?.fieldsBelow(node);
    const later = view.storedSummary.filter(([name]) => placeOf(name).startsWith(node));
    return new RunContents(store, view, archived ? new Map([...archived, ...later, ...scanned]) : scanned, node);
  }

  async value<Value>(name: string): Promise<Value | undefined> {
    const stored = this.fields.get(name);
    if (stored !== undefined) return this.store.values.parse(stored);
    const mayBeElsewhere = SUMMARY_FIELDS.includes(name) || !placeOf(name).startsWith(this.node);
    return mayBeElsewhere ? (await this.view.load<Value>([name]))[0] : undefined;
  }

  notes(names: string[]): Promise<unknown[]> {
    const load = (fields: string[]): Promise<unknown[]> => Promise.all(fields.map((name) => this.value(name)));
    return loadNotes(names, this.header, load, this.store.conversations);
  }

  paths(): string[] {
    return this.namesUnder(field.task(''));
  }

  task(path: string): Promise<TaskRecord> {
    return this.value(field.task(path)) as Promise<TaskRecord>;
  }

  isSettled(path: string): boolean {
    return this.fields.has(field.outcome(path));
  }

  outcome(path: string): Promise<StoredOutcome | undefined> {
    return this.value(field.outcome(path));
  }

  /** In the order they started, each with the id of its span. */
  async attempts(): Promise<(AttemptRecord & { id: string })[]> {
    const records = await Promise.all(
      this.namesUnder(ATTEMPT_PREFIX).map(async (name) => {
        const gap = name.lastIndexOf(' ');
        const stored = (await this.value(ATTEMPT_PREFIX + name)) as PackedAttempt;
        return { id: name.slice(gap + 1), ...unpackAttempt(name.slice(0, gap), stored) };
      }),
    );
    return records.sort(
      (a, b) => a.startedAt - b.startedAt || PATH_ORDER.compare(a.path, b.path) || a.attempt - b.attempt,
    );
  }

  private namesUnder(prefix: string): string[] {
    return [...this.fields.keys()].filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
  }
}
