import { type RunEventData, stringifyJson } from '@gearbox/contracts';
import type { Engine } from '../engine/engine';
import { JsonText } from '../store/large-values';
import type { Floor, Lease } from '../store/protocol';
import { field, type RunHeader, type RunState } from '../store/records';
import type { RunTransaction } from '../store/run-transaction';
import type { LiveRun } from './live-run';

/**
 * Text that was sent live is stored after a time in this range. It varies, so that streams which began together do not
 * all store at once, and lies on a grid, so that many still share an fsync.
 */
const [SOONEST_STORE_MS, LATEST_STORE_MS, GRID_MS] = [1000, 1900, 100];
/** How many ids a floor sets aside. */
const FLOOR_IDS = 100;

function nextStoreAt(): number {
  const delayMs = SOONEST_STORE_MS + Math.random() * (LATEST_STORE_MS - SOONEST_STORE_MS);
  return Math.round((Date.now() + delayMs) / GRID_MS) * GRID_MS;
}

type Name = 'step.delta' | 'step.thinking' | 'step.progress' | 'step.reset';
export type OutputEvent = { [Event in Name]: [Event, RunEventData[Event]] }[Name];

interface Speaker {
  engine: Engine;
  header: RunHeader;
  job: { run: LiveRun; lease: Lease };
  path: string;
  node: string;
  spanId: string;
  interrupt(reason: 'stopped'): void;
}

/**
 * Takes an attempt's output to its run's events. A step that is alone in its run is given the floor: it numbers its
 * events itself, sends them straight to the API processes, and stores them later under the same ids.
 */
export class OutputWriter {
  /** Each event's name and JSON, in two lists because objects that last as long as a stream keep the collector busy. */
  private readonly names: Name[] = [];
  private readonly jsons: string[] = [];
  private storedCount = 0;
  /** What the run holds once the last of this attempt's stores has been made. */
  private mark: string | undefined;
  private stores = 0;
  /** As of the events that are stored. */
  private floor: Floor | undefined;
  private mustRetell = false;
  private isWanted = false;
  private dueAt = 0;

  constructor(private readonly attempt: Speaker) {}

  get isWatched(): boolean {
    return Boolean(this.floor?.channels.length);
  }

  get isAllStored(): boolean {
    return this.storedCount === this.names.length && !this.isWanted;
  }

  get isDue(): boolean {
    return this.isWanted || Date.now() >= this.dueAt;
  }

  /** Whether so many more events can be sent live. */
  hasIdsFor(count: number): boolean {
    return this.floor !== undefined && !this.mustRetell && this.names.length - this.storedCount + count <= FLOOR_IDS;
  }

  want(): void {
    this.isWanted = true;
  }

  keep(events: OutputEvent[]): void {
    for (const [name, data] of events) this.keepOne(name, data);
  }

  publish(events: OutputEvent[]): void {
    const { lastId, channels } = this.floor as Floor;
    const { engine, header, job } = this.attempt;
    const lines = events.map(([name, data]) => `${name} ${this.keepOne(name, data)}`);
    const id = lastId + this.names.length - this.storedCount;
    engine.store.partitions.ofRun(header.id).liveEvents.send(channels, job.run.cache.key, id, lines.join('\n'));
  }

  /** Events may be sent live meanwhile, since whoever has the floor keeps it. */
  async store(events: OutputEvent[]): Promise<void> {
    const { engine, header, job, path, spanId } = this.attempt;
    this.keep(events);
    const mark = `${spanId}.${++this.stores}`;
    const asksForFloor = this.isDue;
    if (asksForFloor) this.dueAt = nextStoreAt();
    this.isWanted = false;
    let [count, kept] = [0, this.floor];
    const tx = await job.run.append(header, job.lease, async (draft) => {
      [count, kept] = await this.addUnstored(draft, mark);
      // A wait that ends adds events too.
      if (kept || (asksForFloor && !(await draft.read<RunState>(field.state))?.waits?.length))
        draft.askForFloor(FLOOR_IDS);
    });
    if (!tx) {
      this.mustRetell = true;
      return this.attempt.interrupt('stopped');
    }
    // A batch that was sent twice tells only that it was applied.
    const floor = tx.floor ?? (kept && { lastId: kept.lastId + count - this.storedCount, channels: kept.channels });
    // Were the floor lost in a failover, its ids would go to other events.
    this.mustRetell =
      Boolean(floor) && !(await engine.store.confirmField(header, field.streamed(path), stringifyJson(mark)));
    [this.floor, this.storedCount, this.mark] = [floor, count, mark];
  }

  /** For the attempt's last commit. */
  addRest(tx: RunTransaction): Promise<unknown> | undefined {
    if (this.mark !== undefined) return this.addUnstored(tx, undefined);
    this.emitFrom(0, tx);
    return undefined;
  }

  private keepOne(name: Name, data: OutputEvent[1]): string {
    const json = stringifyJson(data);
    this.names.push(name);
    this.jsons.push(json);
    return json;
  }

  private emitFrom(first: number, tx: RunTransaction): void {
    for (let at = first; at < this.names.length; at++)
      tx.emit(this.names[at] as Name, new JsonText(this.jsons[at] as string));
  }

  /**
   * All is told again if the run lacks some of it: a failover lost a store, or other events took the floor. Gives how many
   * events the run will then have, and the floor if it still stands.
   */
  private async addUnstored(tx: RunTransaction, mark: string | undefined): Promise<[number, Floor | undefined]> {
    const { path, node, spanId } = this.attempt;
    const found = await (this.mark ? tx.read<string>(field.streamed(path)) : tx.guess<string>(field.streamed(path)));
    // A first store may find an earlier attempt's mark, or its own if it was applied although it seemed to fail.
    if (this.mark ? found !== this.mark : found?.startsWith(spanId)) this.mustRetell = true;
    tx.write(field.streamed(path), mark);
    const floor = this.mustRetell ? undefined : this.floor;
    if (floor) tx.leaveFloor(floor, () => (this.mustRetell = true));
    if (this.mustRetell) tx.emit('step.reset', { node });
    this.emitFrom(this.mustRetell ? 0 : this.storedCount, tx);
    return [this.names.length, floor];
  }
}
