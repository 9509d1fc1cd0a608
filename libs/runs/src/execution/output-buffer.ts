import type { RunEventData } from '@gearbox/contracts';
import type { Transaction } from '../store/transaction';

const COALESCE_MS = 25;
/** A worker with many streams sends each less often, so that the sending does not itself become the delay. */
const MOST_FLUSHES_A_MS = 25;

type Name = 'step.delta' | 'step.thinking' | 'step.progress' | 'step.reset';
export type Buffered = { [Event in Name]: [Event, RunEventData[Event]] }[Name];

export function emitAll(tx: Transaction, events: Buffered[]): void {
  for (const [name, data] of events) tx.emit(name, data);
}

// All of a process's buffers flush on one beat, so that they share a commit.
let due: OutputBuffer[] = [];
let lastBeatSize = 0;

function beat(): void {
  const buffers = due;
  due = [];
  lastBeatSize = buffers.length;
  for (const buffer of buffers) buffer.flush();
}

/** Coalesces what a step streams: the first piece goes at once, and later ones about every 25 ms. */
export class OutputBuffer {
  private events: Buffered[] = [];
  private sending: Promise<void> | undefined;
  private isScheduled = false;
  private hasSentText = false;
  private isClosed = false;

  constructor(private readonly send: (events: Buffered[]) => Promise<void>) {}

  add(event: Buffered): void {
    if (this.isClosed) return;
    const last = this.events[this.events.length - 1];
    if (last?.[0] !== event[0]) this.events.push(event);
    else if ('text' in last[1] && 'text' in event[1]) last[1].text += event[1].text;
    else last[1] = event[1];
    if (this.isScheduled) return;
    // An answer that is complete within this turn of the event loop needs no commit but its last.
    if (!this.hasSentText && event[0] === 'step.delta') setImmediate(() => this.flush());
    else this.awaitBeat();
    this.isScheduled = true;
  }

  /** The rest, for the step's last commit, once all before it is stored. */
  async close(): Promise<Buffered[]> {
    this.isClosed = true;
    if (this.sending) await this.sending;
    return this.events;
  }

  flush(): void {
    if (this.isClosed) return;
    if (this.sending) return void this.sending.then(() => this.flush());
    const { events } = this;
    this.events = [];
    this.isScheduled = false;
    this.hasSentText ||= events.some(([name]) => name === 'step.delta');
    this.sending = this.send(events).then(() => (this.sending = undefined));
  }

  private awaitBeat(): void {
    if (due.push(this) === 1) setTimeout(beat, Math.max(COALESCE_MS, lastBeatSize / MOST_FLUSHES_A_MS));
  }
}
