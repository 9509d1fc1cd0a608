/**
 * A map for values that come and go with requests or steps. V8 leaves each table that a long-lived `Map` has outgrown
 * pointing at its values until the next full collection, so they would all be copied and promoted as if they were alive.
 */
export class TransientMap<Key, Value> {
  private readonly cells = new Map<Key, { value: Value | undefined }>();

  get(key: Key): Value | undefined {
    return this.cells.get(key)?.value;
  }

  set(key: Key, value: Value): void {
    this.cells.set(key, { value });
  }

  delete(key: Key): void {
    const cell = this.cells.get(key);
    if (!cell) return;
    cell.value = undefined;
    this.cells.delete(key);
  }

  *[Symbol.iterator](): Generator<[Key, Value]> {
    for (const [key, { value }] of this.cells) yield [key, value as Value];
  }

  *values(): Generator<Value> {
    for (const { value } of this.cells.values()) yield value as Value;
  }
}
