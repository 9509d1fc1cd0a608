import type { JsonObject } from './json';

/** The task of an ingestion that has a step for each batch, named by its number. */
export const INDEX_TASK = 'index';

export interface UploadRef {
  knowledge_base: string;
  /** The revision that created the base, since a later base of the same name uses the same numbers. Absent in release 0.1. */
  since?: number;
  /** Numbers the upload within its base. It is the version of every document in it. */
  version: number;
}

export interface UploadInput extends UploadRef {
  content_type: string;
  /** Absent for NDJSON, whose lines describe themselves. */
  document?: {
    id: string;
    title?: string;
    url?: string;
    groups?: string[];
    metadata?: JsonObject;
    sha256?: string;
    source?: string;
  };
  /** The earlier version of `document` that is copied, in place of reading a file. */
  restores?: number;
}

export interface ChunkedUpload {
  documents: number;
  chunks: number;
  batches: number;
  /** The first batch of each document that fills several. Such a document is published once all are indexed. */
  long_documents: number[];
}

/** The output of an ingestion run. */
export type IngestionResult = {
  version: number;
  documents: number;
  chunks: number;
  warnings: string[];
};

export interface RebuildInput {
  knowledge_base: string;
  /** The id of the index to fill. */
  index: string;
}

/** The output of a rebuild. `warnings` names the documents that it had to do without. */
export type RebuildResult = { switched: boolean; warnings?: string[] };

export type BatchRef = [version: number, batch: number];

export interface IngestionJobs {
  /** An upload with pictures waits for them to be read. Any other is chunked at once. */
  parse_upload: { input: UploadInput; output: { images: string[] } | ChunkedUpload };
  recognise_image: { input: UploadRef & { image: string }; output: null };
  caption_image: { input: UploadRef & { image: string; model: string }; output: null };
  chunk_upload: { input: UploadInput; output: ChunkedUpload };
  index_batch: { input: UploadRef & { batch: number }; output: null };
  publish_documents: { input: UploadRef & { batches: number[] }; output: null };
  /** The batches to index again, in lists of about one batch's worth of chunks. */
  plan_rebuild: { input: RebuildInput; output: BatchRef[][] };
  rebuild_batches: { input: RebuildInput & { batches: BatchRef[] }; output: null };
  switch_index: { input: RebuildInput; output: RebuildResult };
}
