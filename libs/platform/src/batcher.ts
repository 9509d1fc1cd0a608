interface Waiting<Item, Result> {
  item: Item;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

interface BatcherOptions {
  maxItems?: number;
  /** Items that came while a batch was out are sent before its results are worked on, which keeps the other side busy. */
  isBackToBack?: boolean;
}

const MOST_ITEMS = 2000;

/** Gathers the items of one turn of the event loop, and those that arrive while a batch is out, into one call. */
export class Batcher<Item, Result> {
  private readonly waiting: Waiting<Item, Result>[] = [];
  private isBusy = false;

  constructor(
    private readonly send: (items: Item[]) => Promise<Result[]>,
    private readonly options: BatcherOptions = {},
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
    const batch = this.waiting.splice(0, this.options.maxItems ?? MOST_ITEMS);
    try {
      const results = await this.send(batch.map(({ item }) => item));
      batch.forEach(({ resolve }, index) => resolve(results[index] as Result));
    } catch (error) {
      for (const { reject } of batch) reject(error);
    }
    this.isBusy = false;
    this.schedule(this.options.isBackToBack);
  }
}
