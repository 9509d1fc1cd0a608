import { GearboxError, parseJson, stringifyJson } from '@gearbox/contracts';
import { type BlobStore, STORED_FORMAT } from '@gearbox/platform';
import { hash } from 'node:crypto';
import { promisify } from 'node:util';
import { gunzip, gzip, gzipSync } from 'node:zlib';
import { upgradeFields } from '../migrations/format-1-run';
import { blobFolder } from './keys';
import type { LargeValues } from './large-values';
import type { Entry, Field } from './protocol';
import { SUMMARY_FIELDS } from './records';

/** About how much one blob holds before it is compressed. */
export const PART_BYTES = 512 * 1024;

/** Handing less than this to a thread costs more than compressing it. */
const THREAD_WORTHY_BYTES = 32 * 1024;

/** An archive's first blob. A small run has no other. */
export interface ArchiveIndex {
  fields: Field[];
  entries: Entry[];
  /** The other blobs of fields, in order, each with the place of its first. */
  fieldParts?: [from: string, blob: string][];
  /** The other blobs of events, in order, each with the id of its last. They come before `entries`. */
  entryParts?: [lastId: number, blob: string][];
}

/** A task's fields begin with a letter, a colon and its path, so this orders them by node. */
export const placeOf = (name: string): string => (name[1] === ':' ? name.slice(2) : '');

/** What a run had stored when it was archived, without its summary. Only the blobs that a question needs are read. */
export class Archive {
  private readonly first: Map<string, string>;

  constructor(
    private readonly index: ArchiveIndex,
    private readonly readPart: <Part>(blob: string) => Promise<Part>,
  ) {
    this.first = new Map(index.fields.filter(([name]) => !SUMMARY_FIELDS.includes(name)));
  }

  async fields(names: string[]): Promise<Field[]> {
    const places = names.filter((name) => !this.first.has(name)).map(placeOf);
    const wanted = new Set(names);
    const found = await this.among((from, to) => places.some((place) => place >= from && place <= to));
    return found.filter(([name]) => wanted.has(name));
  }

  /** Those whose place begins with `prefix`. */
  async fieldsBelow(prefix: string): Promise<Field[]> {
    const found = await this.among((from, to) => to >= prefix && from <= `${prefix}\uffff`);
    return found.filter(([name]) => placeOf(name).startsWith(prefix));
  }

  /** Some of the events after this id, or none if there are no more. */
  async entriesAfter(id: number): Promise<Entry[]> {
    const [, blob] = this.index.entryParts?.find(([lastId]) => lastId > id) ?? [];
    return (blob ? await this.readPart<Entry[]>(blob) : this.index.entries).filter(([lastId]) => lastId > id);
  }

  private async among(isNeeded: (from: string, to: string) => boolean): Promise<Field[]> {
    const { fieldParts = [] } = this.index;
    const needed = fieldParts.filter(([from], index) => isNeeded(from, fieldParts[index + 1]?.[0] ?? '\uffff'));
    const found = [[...this.first]];
    for (const [, blob] of needed) found.push(await this.readPart<Field[]>(blob));
    return found.flat();
  }
}

/** Named by its epoch, so that a worker which was paused while archiving cannot overwrite a later ending. */
const indexName = (epoch: number): string => `archive-${epoch}`;

/** The contents of the runs that have left Redis. */
export class Archives {
  constructor(
    private readonly blobs: BlobStore,
    private readonly values: LargeValues,
  ) {}

  /** An archive of format 1 is upgraded as it is read, since rewriting them all would hold an upgrade up for hours. */
  async open(runId: string, epoch: number): Promise<Archive> {
    const index = await this.get<ArchiveIndex & { format?: number }>(runId, indexName(epoch));
    if (!index.format) index.fields = [...(await upgradeFields(runId, new Map(index.fields), this.values))];
    return new Archive(index, (blob) => this.get(runId, blob));
  }

  /** Gives its name, which follows from its content. */
  async writePart(runId: string, part: Field[] | Entry[]): Promise<string> {
    const json = stringifyJson(part);
    const name = `part-${hash('sha256', json, 'hex').slice(0, 32)}`;
    await this.put(runId, name, json);
    return name;
  }

  writeIndex(runId: string, epoch: number, index: ArchiveIndex): Promise<void> {
    return this.put(runId, indexName(epoch), stringifyJson({ format: STORED_FORMAT, ...index }));
  }

  /** With the run's large values. */
  remove(runId: string): Promise<void> {
    return this.blobs.remove(blobFolder(runId));
  }

  private async put(runId: string, name: string, json: string): Promise<void> {
    const compress = json.length < THREAD_WORTHY_BYTES ? gzipSync : promisify(gzip);
    await this.blobs.put(`${blobFolder(runId)}/${name}.json.gz`, await compress(json, { level: 1 }));
  }

  private async get<Value>(runId: string, name: string): Promise<Value> {
    const bytes = await this.blobs.get(`${blobFolder(runId)}/${name}.json.gz`);
    if (!bytes)
      throw new GearboxError(
        'internal',
        `The blob store has lost the archive of run ${runId}. Do all processes share one (GEARBOX_BLOB_URL)?`,
      );
    return parseJson((await promisify(gunzip)(bytes)).toString()) as Value;
  }
}
