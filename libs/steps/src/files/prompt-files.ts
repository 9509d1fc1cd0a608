import {
  assembleRequest,
  type ChatInput,
  type ChatMessage,
  type ChatRequest,
  type ContentPart,
  fileIdIn,
  LIMITS,
  namesNotes,
} from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import { candidatesFor, sightOf } from '@gearbox/models';
import { type BlobStore, FileBlobs } from '@gearbox/platform';
import { labelOf, textFor } from './file-text';

/** As base64 this stays under the 20 MB that Gemini takes in one request. */
const MOST_IMAGE_BYTES = 14 * 2 ** 20;

/** With `counted`, an image takes its place in the request without its bytes. */
export type ImagesAs = 'bytes' | 'counted' | 'text';

const hasFiles = ({ content }: ChatMessage): boolean =>
  typeof content !== 'string' && content.some(({ type }) => type === 'file');

/** Whether a step's input is its request already. */
export const isWholeRequest = (input: ChatInput): boolean =>
  !namesNotes(input) && !input.files && !input.messages.some(hasFiles);

/** Some servers refuse a list of parts, even of text alone. */
const plainIfText = (parts: ContentPart[]): string | ContentPart[] =>
  parts.every((part) => part.type === 'text') ? parts.map(({ text }) => text).join('\n\n') : parts;

/** Makes the request that a step's input stands for, with its files' text and images. */
export class PromptFiles {
  constructor(private readonly blobs: BlobStore) {}

  async request(input: ChatInput, context: StepContext, images: ImagesAs): Promise<ChatRequest> {
    const { files = [], ...request } = await assembleRequest(input, (notes) => context.load(notes));
    if (!request.messages.some(hasFiles)) return request;
    const canSee = images !== 'text' && sightOf(candidatesFor(context.snapshot, 'chat', request.model)) !== 'no';
    const room = { bytes: MOST_IMAGE_BYTES, images: LIMITS.filesAtOnce as number };

    const partsFor = async (id: string, name: string): Promise<ContentPart[]> => {
      const said = (text: string): ContentPart[] => [{ type: 'text', text }];
      const label = labelOf(id, name);
      const blobs = new FileBlobs(this.blobs, id);
      const reading = files.includes(id) ? await blobs.reading() : undefined;
      if (!reading) return said(`${label} It is not available.`);
      if (!reading.picture || !canSee) return said(textFor(id, name, reading));
      if (images === 'counted') return [...said(label), { type: 'image', url: '' }];
      const bytes = await (reading.picture.isCopy ? blobs.copy() : blobs.original());
      if (!bytes) return said(`${label} It is not available.`);
      if (--room.images >= 0 && (room.bytes -= bytes.length) >= 0) {
        const url = `data:${reading.picture.mediaType};base64,${bytes.toString('base64')}`;
        return [...said(label), { type: 'image', url }];
      }
      context.warn(`The image "${name}" did not fit beside the later ones, and the model was not given it.`);
      return said(`${label} It is left out, for lack of room.`);
    };

    // Newest first, since they have first claim on the room.
    const messages = [...request.messages];
    for (const [index, message] of [...messages.entries()].reverse()) {
      if (!hasFiles(message)) continue;
      const parts: ContentPart[] = [];
      for (const part of message.content as ContentPart[])
        parts.push(...(part.type === 'file' ? await partsFor(fileIdIn(part.url) ?? '', part.name ?? '') : [part]));
      messages[index] = { role: 'user', content: plainIfText(parts) };
    }
    return { ...request, messages };
  }
}
