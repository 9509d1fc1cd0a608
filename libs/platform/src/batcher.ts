interface Waiting<Item, Result> {
  item: Item;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

/** Gathers the items of one turn of the event loop, and those that arrive while a batch is out, into one call. */
export class Batcher<Item, Result> {
  private readonly waiting: Waiting<Item, Result>[] = [];
  private isBusy = false;

  constructor(
    private readonly send: (items: Item[]) => Promise<Result[]>,
    private readonly maxItems = 2000,
    private readonly sendsBackToBack = false,
  ) {}

  /** @param isAlone no other item can come in this turn, so it need not wait for the turn's end */
  add(item: Item, isAlone = false): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, resolve, reject });
      this.schedule(isAlone);
    });
  }

  private schedule(atOnce = false): void {
    if (this.isBusy || this.waiting.length === 0) return;
    this.isBusy = true;
    if (atOnce) void this.flush();
    else setImmediate(() => void this.flush());
  }

  private async flush(): Promise<void> {
    const batch = this.waiting.splice(0, this.maxItems);
    try {
      const results = await this.send(batch.map(({ item }) => item));
      batch.forEach(({ resolve }, index) => resolve(results[index] as Result));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.isBusy = false;
    // Those that came meanwhile have waited already, and go out before the results are worked on.
    this.schedule(this.sendsBackToBack);
  }
}
