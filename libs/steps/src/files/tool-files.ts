import {
  fileIdIn,
  fileLink,
  GearboxError,
  isJsonObject,
  type Json,
  LIMITS,
  linkedFileIds,
  mapStrings,
  messageOf,
  replaceFileLinks,
  type StoredFile,
  stringsIn,
} from '@gearbox/contracts';
import type { StepContext, StepFiles } from '@gearbox/graph';
import { type BlobStore, FileBlobs, type InlineFile, withoutDataUrls } from '@gearbox/platform';

/** Less than this is no picture and no document, and costs a model next to nothing. */
const SHORTEST_BASE64 = 32;
const LEFT_OUT = '[A file was here, and could not be stored.]';

/** The value with the bytes of its links put back: as they came, or for an upload as a data URL. `files` says which file each such text is. */
export async function withFileBytes<Value extends Json>(
  blobs: BlobStore,
  value: Value,
  context: StepContext,
): Promise<{ value: Value; files: Map<string, StoredFile> }> {
  const files = new Map<string, StoredFile>();
  const strings = stringsIn(value);
  const links = [...new Set(strings.flatMap(linkedFileIds))];
  if (links.length === 0) return { value, files };
  const found = new Map<string, Awaited<ReturnType<StepFiles['find']>>[number]>();
  for (let from = 0; from < links.length; from += LIMITS.filesAtOnce)
    for (const file of await context.files.find(links.slice(from, from + LIMITS.filesAtOnce))) found.set(file.id, file);
  // A sentence that mentions an upload stays a sentence.
  const isWanted = (id: string, text: string): boolean => fileIdIn(text) === id || Boolean(found.get(id)?.head);
  const wanted = strings.flatMap((text) =>
    linkedFileIds(text).flatMap((id) => (isWanted(id, text) ? (found.get(id) ?? []) : [])),
  );
  if (wanted.reduce((sum, { size }) => sum + size, 0) > LIMITS.fileBytes)
    throw new GearboxError('limit_exceeded', `The files in one call may have ${LIMITS.fileBytes} bytes between them.`);
  const texts = new Map<string, string>();
  for (const file of new Set(wanted)) {
    const { id, media_type, head = `data:${media_type};base64,` } = file;
    const bytes = await new FileBlobs(blobs, id).original();
    if (!bytes) continue;
    const text = head + bytes.toString('base64');
    texts.set(id, text);
    files.set(text, file);
  }
  const lost = strings.map(fileIdIn).find((id) => id !== undefined && !texts.has(id));
  if (lost)
    context.warn(`The file ${lost} is deleted or not this run's, so its link was passed on in place of its bytes.`);
  const withBytes = mapStrings(value, (text) =>
    replaceFileLinks(text, (id) => (isWanted(id, text) ? texts.get(id) : undefined)),
  );
  return { value: withBytes as Value, files };
}

/** Gives `use` the value with its files' bytes. Text that it hands back unchanged has its links again. */
export async function lendFileBytes(
  blobs: BlobStore,
  value: Json,
  context: StepContext,
  use: (value: Json) => Promise<Json>,
): Promise<Json> {
  const { value: withBytes } = await withFileBytes(blobs, value, context);
  const output = await use(withBytes);
  if (withBytes === value) return output;
  const linked = stringsIn(value);
  const originals = new Map(stringsIn(withBytes).map((text, index) => [text, linked[index]]));
  return mapStrings(output, (text) => originals.get(text) ?? text);
}

/** Turns the bytes in a tool's result into files. The call has run, so bytes that cannot be stored are left out, with a warning. */
export class ResultFiles {
  private count = 0;
  private lastWarning?: string;
  /** What stands for each part's base64. */
  private readonly links = new Map<string, string>();

  constructor(
    private readonly context: StepContext,
    private readonly name: string,
  ) {}

  /** An MCP content part, or a REST answer that is not text, with a link in place of its base64. */
  private async part(part: Json): Promise<Json> {
    if (!isJsonObject(part)) return part;
    if (part.type === 'resource' && isJsonObject(part.resource))
      return { ...part, resource: await this.part(part.resource) };
    const isMedia = part.type === 'image' || part.type === 'audio';
    const field = isMedia ? 'data' : 'uri' in part ? 'blob' : 'media_type' in part ? 'base64' : undefined;
    const given = field && part[field];
    if (!field || typeof given !== 'string' || given.length < SHORTEST_BASE64) return part;
    // Some encoders break their lines.
    const base64 = given.replace(/[\r\n]/g, '');
    if (!/^[A-Za-z0-9+/]+={0,2}$/.test(base64)) return part;
    const link = await this.link({ base64, head: '' });
    this.links.set(given, link);
    return { ...part, [field]: link };
  }

  /** A part that is not in the output, and so reaches a model only as a file. */
  private async beside(part: Json): Promise<void> {
    const before = this.count;
    await this.part(part);
    if (this.count === before)
      this.context.warn(`${this.name} also returned a part that is no file, which was left out.`);
  }

  async output(given: Json, beside: Json[]): Promise<Json> {
    for (const part of beside) await this.beside(part);
    // Structured content may repeat the bytes of the parts beside it.
    const output = this.links.size > 0 ? mapStrings(given, (text) => this.links.get(text) ?? text) : given;
    const parts: Json[] = [];
    for (const part of Array.isArray(output) ? output : [output])
      parts.push(isJsonObject(part) ? await this.part(part) : part);
    const linked = Array.isArray(output) ? parts : (parts[0] as Json);
    return withoutDataUrls(linked, (inline) => this.link(inline), Infinity);
  }

  private async link(inline: InlineFile): Promise<string> {
    try {
      if (++this.count > LIMITS.filesAtOnce) throw new Error(`One result may hold ${LIMITS.filesAtOnce} files.`);
      return fileLink((await this.context.files.keep({ ...inline, name: this.name })).id);
    } catch (error) {
      const warning = `A file in the result could not be stored, and was left out. ${messageOf(error)}`;
      if (warning !== this.lastWarning) this.context.warn((this.lastWarning = warning));
      return LEFT_OUT;
    }
  }
}
