import { type Run, type RunEventName, stringifyJson } from '@gearbox/contracts';
import { RunView } from '../reading/run-view';
import type { EventHub, News } from '../store/event-hub';
import type { RunAddress } from '../store/keys';
import { isBlobReference } from '../store/large-values';
import type { Entry } from '../store/protocol';
import { ENTRIES_A_PAGE, type RunStore } from '../store/run-store';

/** A reader that falls further behind drops what it holds, and reads it from the stream when it is ready. */
const MOST_HELD_CHARACTERS = 256 * 1024;
const MOST_EARLY_ENTRIES = 20;

/** An event whose data is still JSON text, as most are only passed on. */
export interface RawEvent {
  id: number;
  name: RunEventName;
  json: string;
  /** The same as `json`, on `run.finished`. */
  run?: Run;
}

/** One client's place in a run's events. It gives each event once and in order, at the pace at which it is asked. */
export class EventReader {
  private held: News[] = [];
  private heldCharacters = 0;
  /** Live events that came before those in front of them were stored. */
  private early: News[] = [];
  /** The stream may have events that will not arrive by themselves. */
  private isBehind: boolean;
  private isClosed = false;
  private wake: (() => void) | undefined;
  private readonly stopListening: () => void;

  constructor(
    private readonly store: RunStore,
    hub: EventHub,
    private readonly address: RunAddress,
    private cursor: number,
    isNewRun: boolean,
  ) {
    this.isBehind = !isNewRun;
    this.stopListening = hub.listen(address, 'events', (entry) => {
      // What was sent live comes again once it is stored.
      if (entry && entry[0] <= this.cursor) return;
      if (entry && (this.heldCharacters += entry[1].length) <= MOST_HELD_CHARACTERS) this.held.push(entry);
      else this.isBehind = true;
      this.wake?.();
    });
  }

  /** The next events, at least one. None once `run.finished` has been given or the reader is closed. */
  async next(): Promise<RawEvent[]> {
    while (!this.isClosed) {
      const { isBehind } = this;
      const entries: News[] = isBehind ? await this.readStored() : this.takeHeld();
      const stored = isBehind ? [] : entries.filter(([, , isLive]) => !isLive);
      if (stored.length > 0 && !(await this.confirm(stored))) continue;
      const events = await this.eventsOf(entries, isBehind);
      if (events.length > 0) return events;
      if (!this.isBehind && this.held.length === 0 && !this.isClosed)
        await new Promise<void>((resolve) => (this.wake = resolve));
    }
    return [];
  }

  close(): void {
    this.isClosed = true;
    this.stopListening();
    this.wake?.();
  }

  /** After a failover that lost an event, its id would go to another, which this client would then skip. */
  private async confirm(entries: News[]): Promise<boolean> {
    const areSafe = await this.store.confirmEntries(this.address, entries as Entry[]);
    this.isBehind ||= !areSafe;
    return areSafe;
  }

  private takeHeld(): News[] {
    this.heldCharacters = 0;
    return this.held.splice(0);
  }

  private keepEarly(live: News[]): void {
    this.early = this.early.concat(live).slice(-MOST_EARLY_ENTRIES);
  }

  private async readStored(): Promise<Entry[]> {
    this.isBehind = false;
    this.keepEarly(this.takeHeld().filter(([, , isLive]) => isLive));
    const entries = await this.store.entries(this.address, this.cursor);
    this.isBehind ||= entries.length === ENTRIES_A_PAGE;
    if (entries.length > 0) return (await this.confirm(entries)) ? entries : [];
    const view = await RunView.read(this.store, this.address);
    const archived = (await (await view.archive())?.entriesAfter(this.cursor)) ?? [];
    this.isBehind ||= archived.length > 0;
    return archived;
  }

  /** In the store, a gap is ids that a floor had set aside. Among the news, it is something missed. */
  private async eventsOf(entries: News[], areFromStore: boolean): Promise<RawEvent[]> {
    const events: RawEvent[] = [];
    // Stored news can come late, after live events that follow it.
    for (const entry of [...this.early.splice(0), ...entries].sort(([a], [b]) => a - b)) {
      const [lastId, text, isLive] = entry;
      const lines = text.split('\n');
      if (lastId - lines.length > this.cursor) {
        if (isLive) {
          this.keepEarly([entry]);
          continue;
        }
        if (!areFromStore) {
          this.isBehind = true;
          break;
        }
        this.cursor = lastId - lines.length;
      }
      for (const line of lines.slice(lines.length - Math.max(0, lastId - this.cursor))) {
        const space = line.indexOf(' ');
        const [id, name, stored] = [++this.cursor, line.slice(0, space) as RunEventName, line.slice(space + 1)];
        if (name !== 'run.finished')
          events.push({ id, name, json: isBlobReference(stored) ? await this.store.values.toJson(stored) : stored });
        else if (await this.finish(id, events)) return events;
      }
    }
    return events;
  }

  /** An ending that a retry has superseded is left out. */
  private async finish(id: number, events: RawEvent[]): Promise<boolean> {
    const view = await RunView.read(this.store, this.address, 'body');
    if (view.lastEventId !== id || !view.state.end) return false;
    const run = await view.withoutNodes();
    events.push({ id, name: 'run.finished', json: stringifyJson(run), run });
    this.close();
    return true;
  }
}
