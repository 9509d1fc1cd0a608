/** Many servers never announce a change, and an announcement can be lost with its stream. */
const FRESH_MS = 10_000;

/** A server's list, loaded once for all who ask at the same time. */
export class CachedList<Item> {
  private cached: { items: Promise<Item[]>; until: number } | undefined;

  constructor(private readonly load: () => Promise<Item[]>) {}

  get(): Promise<Item[]> {
    if (this.cached && this.cached.until > Date.now()) return this.cached.items;
    const entry = { items: this.load(), until: Infinity };
    this.cached = entry;
    entry.items.then(
      () => (entry.until = Date.now() + FRESH_MS),
      () => (entry.until = 0),
    );
    return entry.items;
  }

  forget(): void {
    this.cached = undefined;
  }

  refresh(): Promise<Item[]> {
    this.forget();
    return this.get();
  }
}
