import { GearboxError, parseJson } from '@gearbox/contracts';
import { isBlobReference, type LargeValues, sizeOfStored } from './large-values';
import type { Backend, Stored } from './protocol';

interface Entry {
  stored: Stored;
  value?: unknown;
}

const MOST_BYTES = 32 * 1024 * 1024;
const MOST_LOADED_BYTES = 128 * 1024 * 1024;

/** `Promise.all`, which is slow, only if there is something to wait for. */
export const allOf = (values: unknown[]): unknown[] | Promise<unknown[]> =>
  values.some((value) => value instanceof Promise) ? Promise.all(values) : values;

/** What this process has seen of one run in one epoch. It may be stale: a commit checks what it relied on. */
export class FieldCache {
  /** At least this many steps have been started. */
  steps = 0;
  /** The tasks that commits on this cache have halted. */
  halted: Set<string> | undefined;
  private readonly entries = new Map<string, Entry>();
  private bytes = 0;

  constructor(
    readonly key: string,
    readonly backend: Backend,
    readonly values: LargeValues,
  ) {}

  stored(field: string): Stored | undefined {
    return this.entries.get(field)?.stored;
  }

  set(field: string, stored: Stored, value?: unknown, bytes = stored ? stored.length : 0): void {
    if (value === undefined && this.stored(field) === stored) return;
    this.entries.set(field, { stored, value });
    this.bytes += bytes;
  }

  /** Takes fields that came with a job, unless this process already knows them. */
  prime(namesAndValues: string[]): void {
    for (let index = 0; index < namesAndValues.length; index += 2) {
      const field = namesAndValues[index] as string;
      if (!this.stored(field)) this.set(field, namesAndValues[index + 1] as string);
    }
  }

  async fetch(fields: string[]): Promise<void> {
    (await this.backend.read(this.key, fields)).forEach((stored, index) => this.set(fields[index] as string, stored));
  }

  /** A promise only where the value is a blob. */
  value(field: string): unknown {
    const entry = this.entries.get(field);
    if (!entry?.stored) return undefined;
    if (entry.value !== undefined) return entry.value;
    if (!isBlobReference(entry.stored)) return (entry.value = parseJson(entry.stored) as unknown);
    return (entry.value = this.values.toJson(entry.stored).then(
      (json): unknown => {
        this.bytes += json.length;
        return parseJson(json);
      },
      (error: unknown) => {
        entry.value = undefined;
        throw error;
      },
    ));
  }

  /** Nothing for a field that is unknown or a blob. */
  parsed(field: string): unknown {
    const stored = this.stored(field);
    return stored && !isBlobReference(stored) ? this.value(field) : undefined;
  }

  /** Fields that are written once. Those not written yet come back undefined. */
  async load<Value>(fields: string[]): Promise<Value[]> {
    const missing = fields.filter((field) => !this.stored(field));
    if (missing.length > 0) {
      const fetched = await this.backend.read(this.key, missing);
      fetched.forEach((stored, index) => stored && this.set(missing[index] as string, stored));
      // The cache may have been emptied meanwhile.
      if (fields.some((field) => !this.stored(field) && !missing.includes(field))) return this.load(fields);
    }
    if (fields.length > 1 && this.sizeOf(fields) > MOST_LOADED_BYTES)
      throw new GearboxError(
        'limit_exceeded',
        `A node may read ${MOST_LOADED_BYTES / 2 ** 20} MB of other nodes' outputs.`,
      );
    return this.valuesOf(fields) as Value[];
  }

  /** A promise only where one of them is a blob. */
  valuesOf(fields: string[]): unknown[] | Promise<unknown[]> {
    return allOf(fields.map((field) => this.value(field)));
  }

  /** A cache of just these of its fields. */
  only(fields: string[]): FieldCache {
    const kept = new FieldCache(this.key, this.backend, this.values);
    for (const field of fields) {
      const entry = this.entries.get(field);
      if (entry) kept.entries.set(field, entry);
    }
    return kept;
  }

  /** Of those that are known. */
  sizeOf(fields: string[]): number {
    return fields.reduce((sum, field) => sum + sizeOfStored(this.stored(field) || ''), 0);
  }

  clear(): void {
    this.entries.clear();
    this.bytes = 0;
  }

  clearIfLarge(): void {
    if (this.bytes > MOST_BYTES) this.clear();
  }
}
