import { GearboxError, messageOf } from '@gearbox/contracts';
import {
  assertSharedHistory,
  hasHistory,
  META_KEY,
  openDatabase,
  type Platform,
  sqliteFileOf,
  StorageError,
} from '@gearbox/platform';
import { type Kysely, Migrator, sql } from 'kysely';
import { setTimeout as sleep } from 'node:timers/promises';
import { SCHEMA_MIGRATIONS, type Tables } from './schema';

const MIGRATION_TRIES = 5;
const SCRUB_TRIES = 3;

/** PostgreSQL gives its own refusals a severity. Those of class 57 only say that it is starting or stopping. */
function isOutage(error: unknown): boolean {
  const { severity, code = '' } = error as { severity?: string; code?: string };
  return !(error instanceof GearboxError) && !code.startsWith('SQLITE') && (!severity || code.startsWith('57'));
}

/** The SQL database that holds what has ended. */
export class History {
  /** Whether the last query was answered. */
  isAnswering = true;
  private checked: Promise<void> | undefined;

  private constructor(
    private readonly platform: Platform,
    private readonly db: Kysely<Tables>,
  ) {}

  /** A deployment that has a history starts although the database is away, and checks it on first use. */
  static async open(platform: Platform): Promise<History> {
    const { redis, settings, log } = platform;
    const isKnown = await hasHistory(redis);
    // With its blobs and indexes elsewhere, the data folder of an earlier release may be one that a restart empties.
    const isFolderUnused = settings.GEARBOX_BLOB_URL && settings.QDRANT_URL && !settings.DATABASE_URL;
    if (isFolderUnused && !isKnown && (await redis.hget(META_KEY, 'format')) === '1')
      throw new GearboxError(
        'unavailable',
        'Ended runs and conversations are about to move to a database. Set DATABASE_URL: to PostgreSQL across hosts, or on one host to file:///FILE.',
      );
    const history = new History(platform, await openDatabase(settings));
    await history.check().catch((error: unknown) => {
      if (error instanceof GearboxError) throw error;
      if (!isKnown || !isOutage(error))
        throw new GearboxError(
          'unavailable',
          `Cannot use the database (DATABASE_URL): ${messageOf(error) || (error as Error).name}`,
        );
      history.isAnswering = false;
      log.warn({ err: error }, 'the database is away; ended runs stay in Redis until it is back');
    });
    return history;
  }

  async query<Result>(work: (db: Kysely<Tables>) => Promise<Result>): Promise<Result> {
    try {
      await this.check();
      const result = await work(this.db);
      this.isAnswering = true;
      return result;
    } catch (error) {
      this.isAnswering = false;
      throw new StorageError(error);
    }
  }

  /** SQLite overwrites what is deleted, but its log keeps earlier pages until it is emptied. */
  async scrub(): Promise<void> {
    if (!sqliteFileOf(this.platform.settings)) return;
    // It gives up at once if another process is at the same work.
    for (let tries = 0; tries < SCRUB_TRIES; tries++) {
      const { rows } = await this.query((db) => sql<{ busy: number }>`PRAGMA wal_checkpoint(TRUNCATE)`.execute(db));
      if (!rows[0]?.busy) return;
      await sleep(100);
    }
  }

  close(): Promise<void> {
    return this.db.destroy();
  }

  private check(): Promise<void> {
    return (this.checked ??= this.migrate()
      .then(() =>
        assertSharedHistory(this.platform.redis, {
          put: (name) => this.db.insertInto('marks').values({ name }).execute(),
          get: (name) => this.db.selectFrom('marks').select('name').where('name', '=', name).executeTakeFirst(),
        }),
      )
      .catch((error: unknown) => {
        this.checked = undefined;
        throw error;
      }));
  }

  private async migrate(): Promise<void> {
    const migrator = new Migrator({
      db: this.db,
      provider: { getMigrations: () => Promise.resolve(SCHEMA_MIGRATIONS) },
    });
    for (let tries = 1; ; tries++) {
      const { error } = await migrator.migrateToLatest();
      if (!error) return;
      // Processes that start together may trip over each other's first tables.
      if (tries === MIGRATION_TRIES || isOutage(error)) throw error;
      await sleep(50 + Math.random() * 200);
    }
  }
}
