import type { Engine } from '../engine/engine';
import { noSuchRun } from '../engine/engine';
import { keys, type RunAddress } from '../store/keys';
import { type AttemptRecord, field, type RunHeader, type StoredOutcome, type TaskRecord } from '../store/records';
import { readArchive } from '../upkeep/archive';

const SCAN_COUNT = 2000;
/** Made once: `localeCompare` with options makes a collator for each comparison. */
const PATH_ORDER = new Intl.Collator('en', { numeric: true });

/** In pieces, so that a run of 100,000 steps does not hold Redis. */
export async function scanFields({ platform: { redis } }: Engine, address: RunAddress): Promise<Map<string, string>> {
  const fields = new Map<string, string>();
  let cursor = '0';
  do {
    const [next, found] = await redis.hscan(keys.run(address), cursor, 'COUNT', SCAN_COUNT);
    for (let index = 0; index < found.length; index += 2)
      fields.set(found[index] as string, found[index + 1] as string);
    cursor = next;
  } while (cursor !== '0');
  return fields;
}

/** Everything that a run has stored, whether it is in Redis or archived. */
export class RunContents {
  private constructor(
    private readonly engine: Engine,
    private readonly fields: Map<string, string>,
    readonly header: RunHeader,
  ) {}

  static async read(engine: Engine, address: RunAddress): Promise<RunContents> {
    let fields = await scanFields(engine, address);
    // Read after the scan, as the run may be archived during it.
    const [archivedEpoch] = await engine.exchange.read(keys.run(address), [field.archived]);
    if (archivedEpoch)
      fields = new Map([...(await readArchive(engine, address.id, Number(archivedEpoch))).fields, ...fields]);
    const header = fields.get(field.header);
    if (!header) throw noSuchRun(address.id);
    return new RunContents(engine, fields, await engine.values.parse(header));
  }

  async value<Value>(name: string): Promise<Value | undefined> {
    const stored = this.fields.get(name);
    return stored === undefined ? undefined : this.engine.values.parse(stored);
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
      this.namesUnder(field.attempt('')).map(async (id) => ({
        id,
        ...((await this.value(field.attempt(id))) as AttemptRecord),
      })),
    );
    return records.sort(
      (a, b) => a.startedAt - b.startedAt || PATH_ORDER.compare(a.path, b.path) || a.attempt - b.attempt,
    );
  }

  private namesUnder(prefix: string): string[] {
    return [...this.fields.keys()].filter((name) => name.startsWith(prefix)).map((name) => name.slice(prefix.length));
  }
}
