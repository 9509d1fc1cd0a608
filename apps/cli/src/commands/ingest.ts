import { documentFormatOf, LIMITS, messageOf } from '@gearbox/contracts';
import { everyItem, type Gearbox, type IngestionResult, type KnowledgeDocument, type Run } from '@gearbox/sdk';
import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { connect } from '../connection';
import { EXIT, type OutputOptions, printJson } from '../output';
import { ProgressBar } from '../progress-bar';

const FILES_AT_ONCE = 4;
const NDJSON = /\.(ndjson|jsonl)$/i;
/** Hidden files, Word's lock files and installed packages. */
const IGNORED = /^(\.|~\$|node_modules$)/;

export interface IngestOptions extends OutputOptions {
  groups?: string;
  baseUrl?: string;
  force?: boolean;
  /** Of a folder, only the files whose path matches. */
  only?: RegExp;
}

interface Source {
  id: string;
  path: string;
}

type Outcome = 'ingested' | 'unchanged' | 'failed';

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

  async ingest(source: Source): Promise<Outcome> {
    try {
      const run = await this.send(source);
      if (run) await this.follow(source.id, run);
      return run ? 'ingested' : 'unchanged';
    } catch (error) {
      this.bar.print(`failed: ${source.id}: ${messageOf(error)}`);
      return 'failed';
    } finally {
      this.bar.finish(source.id);
    }
  }

  /** Undefined if the base has this very file already. */
  private async send({ id, path }: Source): Promise<Run | undefined> {
    const { groups: named, baseUrl, force } = this.options;
    const knowledge = this.client.knowledge(this.base);
    if (statSync(path).size > LIMITS.uploadBytes)
      throw new Error(`A file may have ${LIMITS.uploadBytes / 2 ** 20} MB.`);
    const bytes = await readFile(path);
    if (NDJSON.test(id)) {
      if (named !== undefined) throw new Error('--groups does not reach into NDJSON. Give each line its "groups".');
      return knowledge.uploadLines(bytes);
    }
    const stored = this.stored.get(id);
    // Leaving out --groups must not open a restricted document to everyone.
    const groups = named?.split(',').flatMap((group) => group.trim() || []) ?? stored?.groups ?? [];
    const url = baseUrl
      ? `${baseUrl.replace(/\/$/, '')}/${id.split('/').map(encodeURIComponent).join('/')}`
      : (stored?.url ?? null);
    const wanted = { status: 'ready', sha256: createHash('sha256').update(bytes).digest('hex'), groups, url };
    if (!force && isDeepStrictEqual({ ...stored, ...wanted }, stored)) return undefined;
    return knowledge.upload(id, bytes, { groups, url: url ?? undefined });
  }

  private async follow(id: string, run: Run): Promise<void> {
    for await (const { event, data } of this.client.runs.events(run.id)) {
      if (event === 'step.progress' && data.total) this.bar.advance(id, data.done / data.total);
      if (event !== 'run.finished') continue;
      if (data.status !== 'succeeded') throw new Error(data.error?.message ?? `The run was ${data.status}.`);
      for (const warning of (data.output as IngestionResult).warnings) this.bar.print(`warning: ${id}: ${warning}`);
    }
  }
}

/** Returns how many files came to each end. */
export async function ingestPath(
  client: Gearbox,
  base: string,
  path: string,
  options: IngestOptions = {},
): Promise<Record<Outcome, number>> {
  const kind = statSync(path, { throwIfNoEntry: false });
  if (!kind) throw new Error(`There is no file or folder ${path}.`);
  const found = kind.isDirectory()
    ? filesIn(path).filter(({ id }) => options.only?.test(id) ?? true)
    : [{ id: basename(path), path }];
  const waiting: Source[] = [];
  for (const source of found) {
    if (!kind.isDirectory() || documentFormatOf(source.id) || NDJSON.test(source.id)) waiting.push(source);
    else console.error(`skipped: ${source.id}: not a format that Gearbox reads`);
  }
  if (waiting.length === 0) throw new Error(`${path} holds no documents.`);

  const bar = new ProgressBar(waiting.length);
  const ingestion = new FolderIngestion(client, base, options, bar);
  await ingestion.listStored();
  const counts = { ingested: 0, unchanged: 0, failed: 0 };
  const queue = waiting.values();
  const work = async (): Promise<void> => {
    for (const source of queue) counts[await ingestion.ingest(source)]++;
  };
  await Promise.all(Array.from({ length: FILES_AT_ONCE }, work));
  bar.clear();
  return counts;
}

export async function ingest(base: string, path: string, options: IngestOptions): Promise<void> {
  const { ingested, unchanged, failed } = await ingestPath(connect(), base, path, options);
  if (options.json) printJson({ ingested, unchanged, failed });
  else console.log(`${ingested} ingested, ${unchanged} unchanged, ${failed} failed`);
  if (failed > 0) process.exitCode = EXIT.failed;
}
