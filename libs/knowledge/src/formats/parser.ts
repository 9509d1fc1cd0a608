import type { ParsedDocument } from '../text/blocks';
import type { ImageSink } from './images';

export interface UploadedFile {
  id: string;
  contentType: string;
  bytes: Buffer;
  /** What to do about text in another encoding, where the upload cannot name one. */
  encodingAdvice?: string;
}

/** A file, with what a parser needs to read it. */
export interface Source extends UploadedFile {
  /** Its bytes as text. Throws if they are not in the encoding that the upload names. */
  text(): string;
  keepImage: ImageSink;
  /** Tells the uploader of something that the file holds and the blocks do not. The same words count once. */
  warn(message: string): void;
  /** Reads a file that this one holds. */
  parseAttachment(file: UploadedFile): Promise<ParsedDocument>;
}

export type Parser = (source: Source) => ParsedDocument | Promise<ParsedDocument>;
