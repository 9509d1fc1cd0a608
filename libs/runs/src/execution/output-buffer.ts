import type { RunEventData } from '@gearbox/contracts';
import type { Transaction } from '../store/transaction';

const COALESCE_MS = 25;

type Name = 'step.delta' | 'step.thinking' | 'step.progress' | 'step.reset';
export type Buffered = { [Event in Name]: [Event, RunEventData[Event]] }[Name];

export function emitAll(tx: Transaction, events: Buffered[]): void {
  for (const [name, data] of events) tx.emit(name, data);
}

/** Coalesces what a step streams: the first piece goes at once, and later ones about every 25 ms. */
export class OutputBuffer {
  private events: Buffered[] = [];
  private isWaiting = false;
  private isClosed = false;

  /** @param send is handed a way to take whatever has gathered by the time its commit is built */
  constructor(private readonly send: (take: () => Buffered[]) => Promise<unknown>) {}

  add(event: Buffered): void {
    if (this.isClosed) return;
    const last = this.events[this.events.length - 1];
    if (last?.[0] !== event[0]) this.events.push(event);
    else if ('text' in last[1] && 'text' in event[1]) last[1].text += event[1].text;
    else last[1] = event[1];
    if (!this.isWaiting) this.flush();
  }

  /** Returns the rest, for the step's last commit. */
  close(): Buffered[] {
    this.isClosed = true;
    return this.events.splice(0);
  }

  private flush(): void {
    this.isWaiting = this.events.length > 0;
    if (!this.isWaiting) return;
    let taken: Buffered[] | undefined;
    const dueAt = Date.now() + COALESCE_MS;
    void this.send(() => (taken ??= this.events.splice(0))).then(() => {
      if (!this.isClosed) setTimeout(() => this.flush(), Math.max(0, dueAt - Date.now()));
    });
  }
}
