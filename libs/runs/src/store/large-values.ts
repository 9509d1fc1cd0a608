import { GearboxError, parseJson, stringifyJson } from '@gearbox/contracts';
import type { BlobStore } from '@gearbox/platform';
import { hash } from 'node:crypto';
import { blobFolder } from './keys';
import type { MemoryShares } from './memory-shares';

export const LARGEST_INLINE_BYTES = 64 * 1024;
/** A smaller value would hardly be larger than its reference. */
const SMALLEST_SPILLED_BYTES = 512;
const PUTS_AT_ONCE = 16;
const PUT_BYTES_AT_ONCE = 8 * 1024 * 1024;
/** No JSON text starts with this. */
const BLOB_MARK = '@';

export const isLarge = (json: string): boolean =>
  json.length > LARGEST_INLINE_BYTES / 3 && Buffer.byteLength(json) > LARGEST_INLINE_BYTES;
export const isBlobReference = (stored: string): boolean => stored.startsWith(BLOB_MARK);

/** About how long a stored value's JSON is. A reference of format 1 does not say. */
export const sizeOfStored = (stored: string): number =>
  isBlobReference(stored) ? Number(stored.split(' ')[1] ?? LARGEST_INLINE_BYTES) : stored.length;

/** A value that has been written as JSON already. */
export class JsonText {
  constructor(readonly json: string) {}
}

const jsonOf = (value: unknown): string => (value instanceof JsonText ? value.json : stringifyJson(value));

/** Keeps large values out of Redis. A blob is named by its run and content, so writing it twice is harmless. */
export class LargeValues {
  constructor(
    private readonly blobs: BlobStore,
    private readonly memory?: MemoryShares,
  ) {}

  /** Each value as Redis is to hold it: its JSON, or a reference to a blob. A promise only if there are blobs to sync. */
  encode(owner: { id: string; workspace: string }, values: unknown[]): string[] | Promise<string[]> {
    const stored: string[] = [];
    for (const value of values) {
      const json = jsonOf(value);
      if (this.mustSpill(owner.workspace, json)) return this.encodeRest(owner, values, stored, json);
      stored.push(json);
    }
    return stored;
  }

  private async encodeRest(
    { id, workspace }: { id: string; workspace: string },
    values: unknown[],
    stored: string[],
    firstLarge: string,
  ): Promise<string[]> {
    let puts: Promise<unknown>[] = [];
    let putBytes = 0;
    for (let [first, index] = [stored.length, stored.length]; index < values.length; index++) {
      const json = (stored[index] = index === first ? firstLarge : jsonOf(values[index]));
      if (index > first && !this.mustSpill(workspace, json)) continue;
      const put = this.toBlob(id, json).then((reference) => (stored[index] = reference));
      // A later value may throw before this is awaited.
      put.catch(() => {});
      if (puts.push(put) < PUTS_AT_ONCE && (putBytes += json.length) < PUT_BYTES_AT_ONCE) continue;
      await Promise.all(puts);
      [puts, putBytes] = [[], 0];
    }
    await Promise.all(puts);
    return stored;
  }

  /** Whether a value is to go to the blob store: it is large, or its workspace is short of Redis's memory. */
  private mustSpill(workspace: string, json: string): boolean {
    if (isLarge(json) || (json.length > SMALLEST_SPILLED_BYTES && this.memory?.isOver(workspace, 'spill'))) return true;
    this.memory?.add(workspace, json.length);
    return false;
  }

  async toBlob(runId: string, json: string): Promise<string> {
    const key = `${blobFolder(runId)}/${hash('sha256', json, 'hex')}`;
    await this.blobs.put(key, json);
    return `${BLOB_MARK}${key} ${json.length}`;
  }

  async toJson(stored: string): Promise<string> {
    if (!isBlobReference(stored)) return stored;
    const [key = ''] = stored.slice(1).split(' ');
    const bytes = await this.blobs.get(key);
    if (!bytes)
      throw new GearboxError(
        'internal',
        `The blob store has lost ${key}. Do all processes share one (GEARBOX_BLOB_URL)?`,
      );
    return bytes.toString();
  }

  async parse<Value>(stored: string): Promise<Value> {
    return parseJson(await this.toJson(stored)) as Value;
  }
}
