import { GearboxError, isNotFound, type ReadFile, type StoredFile } from '@gearbox/contracts';
import type { Step, StepContext } from '@gearbox/graph';
import type { Readers } from '@gearbox/knowledge';
import { candidatesFor, sightOf, TOKENS_PER_IMAGE } from '@gearbox/models';
import { type BlobStore, FileBlobs, type FileReading } from '@gearbox/platform';
import { labelOf, textFor } from './file-text';

const isFaultOfFile = (error: unknown): error is GearboxError =>
  error instanceof GearboxError && (error.code === 'invalid_document' || error.code === 'limit_exceeded');

/** A file may be deleted between finding it and reading it. */
function unlessDeleted(error: unknown): undefined {
  if (!isNotFound(error)) throw error;
}

const noSuchFile = (id: string): GearboxError =>
  new GearboxError('not_found', `There is no file "${id}" that this run may read.`);

function warningsFor(
  { name }: StoredFile,
  { picture, text, fault, warnings = [] }: FileReading,
  canSee: boolean,
): string[] {
  if (fault !== undefined) return [`The file "${name}" could not be read. ${fault}`];
  if (!picture) return warnings.map((warning) => `The file "${name}": ${warning}`);
  if (canSee) return [];
  const given = text ? 'it was given only the text that OCR found in' : 'OCR found no text to give it for';
  return [`The model lacks the capability "vision", and ${given} the image "${name}".`];
}

/** Parses documents and scales images, once for each file, and keeps the result beside the original. */
export function readFilesStep(blobStore: BlobStore, readers: Readers): Step<'read_files'> {
  async function readingOf(file: StoredFile, needsOcr: boolean, { files, signal }: StepContext): Promise<FileReading> {
    const blobs = new FileBlobs(blobStore, file.id);
    const kept = await blobs.reading();
    if (kept && !(needsOcr && kept.picture && kept.text === undefined)) return kept;
    const { reading, copy } = await readers
      .run('readAttachment', blobs, { file, needsOcr }, signal)
      .catch((error: unknown): { reading: FileReading; copy?: Uint8Array } => {
        if (!isFaultOfFile(error)) throw error;
        return { reading: kept ? { ...kept, text: '' } : { fault: error.message } };
      });
    await blobs.putReading(reading, copy);
    await files.tidy(file.id);
    return reading;
  }

  return async ({ ids, required = [], quoted = [], model }, context) => {
    const found = new Map((await context.files.find(ids)).map((file) => [file.id, file]));
    const missing = required.find((id) => !found.has(id));
    if (missing) throw noSuchFile(missing);
    const canSee = sightOf(candidatesFor(context.snapshot, 'chat', model)) !== 'no';
    const read: ReadFile[] = [];
    for (const file of ids.flatMap((id) => found.get(id) ?? [])) {
      const { id, name } = file;
      const reading = await readingOf(file, !canSee, context).catch(unlessDeleted);
      if (!reading && required.includes(id)) throw noSuchFile(id);
      if (!reading) continue;
      for (const warning of warningsFor(file, reading, canSee)) context.warn(warning);
      const text = reading.picture && canSee ? undefined : textFor(id, name, reading);
      const tokens = Buffer.byteLength(text ?? labelOf(id, name)) + (text === undefined ? TOKENS_PER_IMAGE : 0);
      read.push({ id, name, tokens, text: quoted.includes(id) ? text : undefined });
    }
    return read;
  };
}
