import type { JsonObject, PassageLocation, Where } from '@gearbox/contracts';

/** Rises when stored terms change their meaning. A base in an older format is rebuilt from its blobs. */
export const INDEX_FORMAT = 3;

export interface DocumentVersion {
  documentId: string;
  version: number;
}

export interface Passage extends DocumentVersion, PassageLocation {
  /** Its place among the chunks of its document. */
  position: number;
  title: string;
  url: string | null;
  heading: string;
  text: string;
  metadata?: JsonObject;
}

export interface IndexEntry extends Passage {
  /** Empty when everyone may see it. */
  groups: string[];
  /** `digest` names the embedded text, so that the vector can be found again for an unchanged chunk. */
  embedding?: { digest: string; vector: Float32Array };
}

export interface Match extends Passage {
  score: number;
}

export interface SearchScope {
  limit: number;
  /** The reader's groups; null or absent for a reader who sees everything. */
  groups?: readonly string[] | null;
  excluded?: DocumentVersion[];
  where?: Where;
}

/** The passages of one knowledge base, with the vectors of at most one model. Every call is safe to repeat. */
export interface SearchIndex {
  /**
   * An entry replaces any other of the same document, version and position. An index takes vectors only if its first
   * entry had one.
   */
  put(entries: IndexEntry[]): Promise<void>;
  /** Removes each document's versions below the one given, and leaves no copy of their text. */
  removeBelow(floors: DocumentVersion[]): Promise<void>;
  /** By BM25, best first. The query is text: nothing in it is an operator. */
  matchKeywords(query: string, scope: SearchScope): Promise<Match[]>;
  /** By cosine similarity, best first. Refuses a vector of another size than those stored. */
  matchVector(vector: Float32Array, scope: SearchScope): Promise<Match[]>;
  /** Stored vectors, by digest. */
  findVectors(digests: string[]): Promise<Map<string, Float32Array>>;
  /** False before the first write. */
  exists(): Promise<boolean>;
  /** Deletes everything the index holds. */
  drop(): Promise<void>;
}

/** What is searched and embedded: a passage is also found by its title and headings. */
export function searchableText({ title, heading, text }: Pick<Passage, 'title' | 'heading' | 'text'>): string {
  const context = heading.split(' > ').filter((name) => name !== title && !text.startsWith(name));
  return [text.startsWith(`${title}\n`) ? '' : title, context.join(' > '), text].filter(Boolean).join('\n');
}

export function checkDimensions(stored: number, vector: Float32Array): void {
  if (vector.length === stored) return;
  throw new RangeError(
    `The embedding model gave ${vector.length} dimensions, but the index holds vectors of ${stored}. Rebuild the knowledge base.`,
  );
}
