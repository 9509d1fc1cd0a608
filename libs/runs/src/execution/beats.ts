const SHORTEST_BEAT_MS = 25;
/** The last stream of a beat waits while all the others are sent, here and in the API. */
const MOST_IN_A_BEAT = 250;
/** With fewer streams that wait is short, and a second beat would only cost CPU. */
const FEWEST_TO_SPLIT = 500;

/** The work of sending grows with the streams and falls with the delay. A delay that follows their root keeps both low. */
const delayAmong = (otherStreams: number): number => SHORTEST_BEAT_MS + Math.floor(Math.sqrt(otherStreams));

interface Stream {
  flush(): void;
}

/** Flushes a process's streams in groups, each of which shares a message or a commit. */
export class Beats {
  private gathering: Stream[] | undefined;
  private waiting = 0;
  private delayMs = SHORTEST_BEAT_MS;

  /** The stream is flushed once, on the next beat that has room. */
  join(stream: Stream): void {
    if (!this.gathering || this.isFull(this.gathering)) this.gathering = this.newBeat();
    this.gathering.push(stream);
    this.waiting++;
  }

  private isFull(streams: Stream[]): boolean {
    return streams.length >= MOST_IN_A_BEAT && this.waiting >= FEWEST_TO_SPLIT;
  }

  private newBeat(): Stream[] {
    const streams: Stream[] = [];
    setTimeout(() => this.flush(streams), this.delayMs);
    return streams;
  }

  private flush(streams: Stream[]): void {
    if (this.gathering === streams) this.gathering = undefined;
    this.delayMs = delayAmong(this.waiting - 1);
    this.waiting -= streams.length;
    for (const stream of streams) stream.flush();
  }
}
