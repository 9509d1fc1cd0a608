import { GearboxError } from '@gearbox/contracts';
import { promisify } from 'node:util';
import { gunzip, gzip } from 'node:zlib';
import type { Driver } from '../engine/driver';
import type { Engine } from '../engine/engine';
import { scanFields } from '../reading/run-contents';
import { listEntry } from '../reading/run-list';
import { blobFolder, FINISHED, keys, timer, TIMERS } from '../store/keys';
import { field } from '../store/records';
import type { Entry } from '../streams/event-hub';
import { readEntries } from '../streams/event-reader';

export interface Archive {
  fields: [name: string, stored: string][];
  entries: Entry[];
}

/** What stays in Redis, for lists. */
const SUMMARY = [field.head, field.header, field.state, field.feedback, field.restrictions, field.webhookTries];

/** Named by its epoch, so that a worker which was paused while archiving cannot overwrite a later ending. */
const archiveKey = (runId: string, epoch: number): string => `${blobFolder(runId)}/archive-${epoch}.json.gz`;

export async function readArchive({ platform }: Engine, runId: string, epoch: number): Promise<Archive> {
  const bytes = await platform.blobs.get(archiveKey(runId, epoch));
  if (!bytes)
    throw new GearboxError(
      'internal',
      `The blob store has lost the archive of run ${runId}. Do all processes share one (GEARBOX_BLOB_URL)?`,
    );
  return JSON.parse((await promisify(gunzip)(bytes)).toString()) as Archive;
}

export async function isArchived({ tx }: Driver): Promise<boolean> {
  return (await tx.read(field.archived)) !== undefined;
}

/** Moves a run that has ended to the blob store. */
export async function archive(driver: Driver): Promise<void> {
  const { engine, tx, header, epoch } = driver;
  const { end } = await driver.state();
  tx.command('ZREM', FINISHED, timer('archive', header));
  if (!end || (await isArchived(driver))) return;
  // Any commit that comes between, a late one too, must not be lost with the hash.
  await tx.cache.fetch(SUMMARY);
  for (const name of SUMMARY) await tx.read(name);
  const fields = await scanFields(engine, header);
  const entries: Entry[] = [];
  for (
    let page = await readEntries(engine, header, 0);
    page.length > 0;
    page = await readEntries(engine, header, page.at(-1)?.[0] ?? 0)
  )
    entries.push(...page);
  // If another worker has archived it meanwhile, what was read is only a part.
  if ((await engine.exchange.read(keys.run(header), [field.archived]))[0]) return;
  await engine.platform.blobs.put(
    archiveKey(header.id, epoch),
    await promisify(gzip)(JSON.stringify({ fields: [...fields], entries } satisfies Archive), { level: 1 }),
  );

  tx.command('UNLINK', keys.run(header), keys.events(header), keys.runLedger(header));
  tx.command(
    'HSET',
    keys.run(header),
    field.archived,
    epoch,
    ...[...fields].filter(([name]) => SUMMARY.includes(name)).flat(),
  );
  tx.command(
    'ZADD',
    TIMERS,
    Math.ceil(end.at + engine.platform.settings.GEARBOX_RETENTION_SECONDS * 1000),
    timer('expire', header),
  );
}

/** Brings an archived run back, so that it can be retried. */
export async function unarchive({ engine, tx, header, epoch }: Driver): Promise<void> {
  const { fields, entries } = await readArchive(engine, header.id, epoch);
  for (const [name, stored] of fields) tx.command('HSETNX', keys.run(header), name, stored);
  for (const [lastId, lines] of entries) tx.command('XADD', keys.events(header), `${lastId}-0`, 'e', lines);
  tx.write(field.archived, undefined);
  tx.command('ZADD', FINISHED, tx.now, timer('archive', header));
}

/** Blobs go first: while the timer stands, a crash only means that this is done again. */
export async function expire(driver: Driver): Promise<void> {
  const { engine, tx, header } = driver;
  tx.command('ZREM', TIMERS, timer('expire', header));
  if (!(await isArchived(driver))) return;
  await engine.platform.blobs.remove(blobFolder(header.id));
  tx.command('ZREM', keys.allRuns(header.tenant), listEntry(header));
  tx.command('ZREM', keys.unsuccessfulRuns(header.tenant), listEntry(header));
  tx.command('SREM', keys.trace(header.tenant, header.traceId), header.id);
  tx.draft.removes = true;
}
