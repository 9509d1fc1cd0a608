import { endOfTurn } from '@gearbox/platform';
import { Beats } from './beats';
import type { OutputEvent, OutputWriter } from './output-writer';

const beats = new Beats();
const firstPieces: OutputBuffer[] = [];

function flushFirstPieces(): void {
  for (const buffer of firstPieces.splice(0)) buffer.flush();
}

/** Coalesces what a step streams: the first piece goes at once, and later ones about every 25 ms. */
export class OutputBuffer {
  private events: OutputEvent[] = [];
  private storing: Promise<void> | undefined;
  private isScheduled = false;
  private hasSentText = false;
  private isClosed = false;

  constructor(private readonly writer: OutputWriter) {}

  add(event: OutputEvent): void {
    if (this.isClosed) return;
    const last = this.events[this.events.length - 1];
    if (last?.[0] !== event[0]) this.events.push(event);
    else if ('text' in last[1] && 'text' in event[1]) last[1].text += event[1].text;
    else last[1] = event[1];
    if (this.isScheduled) return;
    if (this.hasSentText || event[0] !== 'step.delta') return this.awaitBeat();
    // An answer that is complete within this turn of the event loop needs no commit but its last. Its step goes on at
    // the turn's end too, and closes the buffer before the next tick.
    if (firstPieces.push(this) === 1) void endOfTurn().then(() => process.nextTick(flushFirstPieces));
    this.isScheduled = true;
  }

  /** A client has come that lacks what was only sent live. */
  storeSoon(): void {
    this.writer.want();
    if (!this.isScheduled) this.awaitBeat();
  }

  /** Leaves the rest with the writer, for the step's last commit. */
  close(): Promise<void> | undefined {
    this.isClosed = true;
    if (this.storing) return this.storing.then(() => this.close());
    this.writer.keep(this.events);
    return undefined;
  }

  flush(): void {
    if (this.isClosed) return;
    const { writer, storing } = this;
    if (!writer.hasIdsFor(this.events.length)) {
      if (storing) return void storing.then(() => this.flush());
      this.isScheduled = false;
      return this.store();
    }
    this.isScheduled = false;
    if (writer.isWatched && this.events.length > 0) writer.publish(this.take());
    if (writer.isAllStored && this.events.length === 0) return;
    if (writer.isDue && !storing) this.store();
    // A later beat stores it, even if no more comes.
    else this.awaitBeat();
  }

  private store(): void {
    this.storing = this.writer.store(this.take()).then(() => (this.storing = undefined));
  }

  private take(): OutputEvent[] {
    const { events } = this;
    this.events = [];
    this.hasSentText ||= events.some(([name]) => name === 'step.delta');
    return events;
  }

  private awaitBeat(): void {
    this.isScheduled = true;
    beats.join(this);
  }
}
