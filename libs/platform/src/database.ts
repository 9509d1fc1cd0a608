import { Kysely, PostgresDialect, type SqliteDatabase, SqliteDialect } from 'kysely';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Settings } from './settings';

type DatabaseSettings = Pick<Settings, 'DATABASE_URL' | 'GEARBOX_DATA_DIR'>;

const CONNECT_MS = 3000;
const QUERY_MS = 10_000;
const CONNECTIONS = 8;
/** After a failover, a connection that reached the old primary would stay there, unable to write, for as long as it is busy. */
const CONNECTION_LIFE_SECONDS = 30;
/** How long a write waits for another process's. */
const BUSY_MS = 2000;

/** Undefined for PostgreSQL. */
export function sqliteFileOf({ DATABASE_URL, GEARBOX_DATA_DIR }: DatabaseSettings): string | undefined {
  if (DATABASE_URL === undefined) return join(GEARBOX_DATA_DIR, 'history.db');
  return DATABASE_URL.startsWith('file:') ? fileURLToPath(DATABASE_URL) : undefined;
}

async function openSqlite(file: string): Promise<SqliteDatabase> {
  const { default: Database } = await import('libsql');
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  // SQLite would make a file that every user can read.
  closeSync(openSync(file, 'a', 0o600));
  const database = new Database(file);
  // What is written here is then taken out of Redis, so it must be on disk.
  database.exec(
    `PRAGMA busy_timeout = ${BUSY_MS}; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON`,
  );
  return database as unknown as SqliteDatabase;
}

/** It connects on first use, and again after an outage. */
export async function openDatabase<Tables>(settings: DatabaseSettings): Promise<Kysely<Tables>> {
  const file = sqliteFileOf(settings);
  if (file) return new Kysely({ dialect: new SqliteDialect({ database: () => openSqlite(file) }) });
  const { Pool } = await import('pg');
  const pool = new Pool({
    connectionString: settings.DATABASE_URL,
    max: CONNECTIONS,
    connectionTimeoutMillis: CONNECT_MS,
    maxLifetimeSeconds: CONNECTION_LIFE_SECONDS,
    query_timeout: QUERY_MS,
  });
  // A connection that breaks fails the query that uses it. Without a listener it would end the process too.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  return new Kysely({ dialect: new PostgresDialect({ pool }) });
}
