import { documentFormatOf, isJsonObject, type JsonObject, LIMITS, messageOf } from '@gearbox/contracts';
import {
  ConnectionError,
  everyItem,
  type Gearbox,
  type IngestionResult,
  type KnowledgeDocument,
  parseJson,
  type Run,
} from '@gearbox/sdk';
import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { connect, RESTART_MS } from '../connection';
import { EXIT, type OutputOptions, printable, printJson } from '../output';
import { ProgressBar } from '../progress-bar';

const FILES_AT_ONCE = 4;
const NDJSON = /\.(ndjson|jsonl)$/i;
/** Hidden files, Word's lock files and installed packages. */
const IGNORED = /^(\.|~\$|node_modules$)/;

export interface IngestOptions extends OutputOptions {
  groups?: string;
  baseUrl?: string;
  /** A JSON object. */
  metadata?: string;
  charset?: string;
  force?: boolean;
  prune?: boolean;
  /** Marks the documents as this folder's. */
  source?: string;
  /** Of a folder, only the files whose path matches. */
  only?: RegExp;
}

interface Source {
  id: string;
  path: string;
}

type Outcome = 'ingested' | 'unchanged' | 'failed';

interface Report extends Record<Outcome, number> {
  /** The documents whose files are no longer in the folder. */
  gone: string[];
  pruned: number;
}

const digestOf = (data: string | Buffer): string => createHash('sha256').update(data).digest('hex');

function metadataIn(json: string): JsonObject {
  try {
    const value: unknown = parseJson(json);
    if (isJsonObject(value)) return value;
  } catch {
    // Refused below.
  }
  throw new Error(`--metadata takes a JSON object, such as '{"team": "hr"}'.`);
}

/** A document's id is its path below the folder. Links to folders are not followed, as they may loop. */
function filesIn(folder: string, prefix = ''): Source[] {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const [id, path] = [prefix + entry.name, join(folder, entry.name)];
    if (IGNORED.test(entry.name)) return [];
    return entry.isDirectory() ? filesIn(path, `${id}/`) : [{ id, path }];
  });
}

class FolderIngestion {
  private readonly stored = new Map<string, KnowledgeDocument>();

  constructor(
    private readonly client: Gearbox,
    private readonly base: string,
    private readonly options: IngestOptions,
    private readonly bar: ProgressBar,
  ) {}

  async listStored(): Promise<void> {
    const documents = await everyItem((page) => this.client.knowledge(this.base).documents(page));
    for (const document of documents) this.stored.set(document.id, document);
  }

  /** Lines of NDJSON never had a file of their own, so they are not among these. */
  absentFrom(folder: string): KnowledgeDocument[] {
    return [...this.stored.values()].filter(({ id, sha256 }) => sha256 && !existsSync(join(folder, id)));
  }

  async ingest(source: Source): Promise<Outcome> {
    try {
      const run = await this.send(source);
      const warnings = run ? await this.follow(source.id, run) : this.stored.get(source.id)!.warnings;
      for (const warning of warnings) this.bar.print(`warning: ${source.id}: ${warning}`);
      return run ? 'ingested' : 'unchanged';
    } catch (error) {
      // Each of the remaining files would wait as long for the API.
      if (error instanceof ConnectionError) throw error;
      this.bar.print(`failed: ${source.id}: ${messageOf(error)}`);
      return 'failed';
    } finally {
      this.bar.finish(source.id);
    }
  }

  /** Undefined if the base has this very file already. */
  private async send({ id, path }: Source): Promise<Run | undefined> {
    const { groups, baseUrl, metadata, force, prune, source } = this.options;
    const knowledge = this.client.knowledge(this.base);
    if (statSync(path).size > LIMITS.uploadBytes)
      throw new Error(`A file may have ${LIMITS.uploadBytes / 2 ** 20} MB.`);
    const bytes = await readFile(path);
    // A folder is seldom all in one encoding, and --charset would garble its UTF-8 files.
    const charset = isUtf8(bytes) && !bytes.includes(0) ? undefined : this.options.charset;
    if (NDJSON.test(id)) {
      if ((groups ?? metadata) !== undefined)
        throw new Error('--groups and --metadata do not reach into NDJSON. Give each line its own.');
      return knowledge.uploadLines(bytes, { charset });
    }
    const named = {
      ...(groups !== undefined && { groups: groups.split(',').flatMap((group) => group.trim() || []) }),
      ...(baseUrl && { url: `${baseUrl.replace(/\/$/, '')}/${id.split('/').map(encodeURIComponent).join('/')}` }),
      ...(metadata !== undefined && { metadata: metadataIn(metadata) }),
    };
    const stored = this.stored.get(id);
    const wanted = {
      ...stored,
      ...named,
      // A build server's path may differ each time, so only --prune takes a document over from another folder.
      ...(source && (prune || !stored?.source) && { source }),
      // A file that was read without the option had no need of it.
      ...(charset && stored?.charset && { charset }),
      status: 'ready',
      sha256: digestOf(bytes),
    };
    if (!force && isDeepStrictEqual(wanted, stored)) return undefined;
    return knowledge.upload(id, bytes, { ...named, source, charset });
  }

  /** Resolves with its warnings. */
  private async follow(id: string, run: Run): Promise<string[]> {
    for await (const { event, data } of this.client.runs.events(run.id)) {
      if (event === 'step.progress' && data.total) this.bar.advance(id, data.done / data.total);
      if (event !== 'run.finished') continue;
      if (data.status !== 'succeeded') throw new Error(data.error?.message ?? `The run was ${data.status}.`);
      return (data.output as IngestionResult).warnings;
    }
    return [];
  }
}

export async function ingestPath(
  client: Gearbox,
  base: string,
  path: string,
  options: IngestOptions = {},
): Promise<Report> {
  if (options.metadata !== undefined) metadataIn(options.metadata);
  const kind = statSync(path, { throwIfNoEntry: false });
  if (!kind) throw new Error(`There is no file or folder ${path}.`);
  if (options.prune && !kind.isDirectory())
    throw new Error('--prune compares a folder with the base, so name a folder.');
  const found = kind.isDirectory()
    ? filesIn(path).filter(({ id }) => options.only?.test(id) ?? true)
    : [{ id: basename(path), path }];
  const waiting: Source[] = [];
  for (const source of found) {
    if (!kind.isDirectory() || documentFormatOf(source.id) || NDJSON.test(source.id)) waiting.push(source);
    else console.error(printable(`skipped: ${source.id}: not a format that Gearbox reads`));
  }
  if (waiting.length === 0) throw new Error(`${path} holds no documents.`);

  const bar = new ProgressBar(waiting.length);
  // Everyone who may read a document sees its source, so the path is not sent as it is.
  const origin = options.source || (kind.isDirectory() ? `folder-${digestOf(resolve(path)).slice(0, 16)}` : undefined);
  const ingestion = new FolderIngestion(client, base, { ...options, source: origin }, bar);
  await ingestion.listStored();
  const counts = { ingested: 0, unchanged: 0, failed: 0 };
  const queue = waiting.values();
  const work = async (): Promise<void> => {
    for (const source of queue) counts[await ingestion.ingest(source)]++;
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, work)).finally(() => bar.clear());
  const absent = kind.isDirectory() ? ingestion.absentFrom(path) : [];
  const gone = absent.flatMap(({ id, source }) => (source === origin ? id : []));
  if (options.prune && absent.length > gone.length)
    console.error(`kept: ${absent.length - gone.length} of the base's documents, which did not come from this folder`);
  for (const id of gone) {
    if (options.prune) await client.knowledge(base).delete(id);
    console.error(
      options.prune ? `deleted: ${id}` : `gone: ${id}: its file is not in the folder, and it still answers`,
    );
  }
  return { ...counts, gone, pruned: options.prune ? gone.length : 0 };
}

export async function ingest(base: string, path: string, options: IngestOptions): Promise<void> {
  // An API that is away from the start is reported sooner than one that restarts.
  await connect().me();
  const report = await ingestPath(connect(RESTART_MS), base, path, options);
  const { ingested, unchanged, failed, gone } = report;
  const ofGone =
    gone.length === 0 ? '' : `, ${gone.length} ${options.prune ? 'deleted' : 'gone (--prune deletes them)'}`;
  if (options.json) printJson(report);
  else console.log(`${ingested} ingested, ${unchanged} unchanged, ${failed} failed${ofGone}`);
  if (failed > 0) process.exitCode = EXIT.failed;
}
