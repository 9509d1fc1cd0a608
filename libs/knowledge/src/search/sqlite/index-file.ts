import Database from 'libsql';
import { mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { getLoadablePath } from 'sqlite-vec';
import { INDEX_FORMAT } from '../search-index';

// An audience is one set of groups. Passages carry its number, which is cheap to filter by.
const SCHEMA = `
  CREATE TABLE IF NOT EXISTS audiences (id INTEGER PRIMARY KEY, groups TEXT NOT NULL UNIQUE);
  CREATE TABLE IF NOT EXISTS passages (
    id INTEGER PRIMARY KEY, document TEXT NOT NULL, version INTEGER NOT NULL, position INTEGER NOT NULL,
    digest TEXT, content TEXT NOT NULL, UNIQUE (document, version, position)
  );
  CREATE INDEX IF NOT EXISTS passages_by_digest ON passages (digest) WHERE digest IS NOT NULL;
  CREATE TABLE IF NOT EXISTS blocks (id INTEGER PRIMARY KEY, stamp TEXT NOT NULL, postings BLOB NOT NULL);
  -- Every search reads all the stamps, which in the table lie a page apart.
  CREATE INDEX IF NOT EXISTS block_stamps ON blocks (id, stamp);
  CREATE TABLE IF NOT EXISTS vector_size (dimensions INTEGER NOT NULL);
  PRAGMA user_version = ${INDEX_FORMAT};`;

type Value = string | number | bigint | Buffer | null;

/** One connection to one index. */
export class IndexFile {
  private readonly database: Database.Database;
  private readonly statements = new Map<string, Database.Statement>();

  constructor(readonly path: string) {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    this.database = new Database(path);
    this.database.exec('PRAGMA busy_timeout = 60000; PRAGMA synchronous = FULL');
    this.database.loadExtension(getLoadablePath());
    const [format = 0] = this.column<number>('PRAGMA user_version');
    if (format > INDEX_FORMAT) throw new Error(`${path} was written by a later release of Gearbox (format ${format}).`);
    if (format === 0) this.create();
  }

  rows<Row extends unknown[]>(sql: string, ...values: Value[]): Row[] {
    return this.prepared(sql).raw(true).all(values) as Row[];
  }

  column<Cell>(sql: string, ...values: Value[]): Cell[] {
    return this.rows<[Cell]>(sql, ...values).map(([cell]) => cell);
  }

  /** The first row's first cell, in a buffer of its own so that typed arrays over it are aligned. */
  blob(sql: string, ...values: Value[]): ArrayBuffer | undefined {
    const [cell] = this.column<ArrayBuffer | Buffer>(sql, ...values);
    return ArrayBuffer.isView(cell) ? new Uint8Array(cell).buffer : cell;
  }

  /** Returns the id of the row that was inserted, if one was. */
  run(sql: string, ...values: Value[]): number {
    return Number(this.prepared(sql).run(values).lastInsertRowid);
  }

  read<Result>(body: () => Result): Result {
    return this.database.transaction(body).deferred();
  }

  write(body: () => void): void {
    this.database.transaction(body).immediate();
  }

  /** Undefined until the first vector is stored. */
  dimensions(): number | undefined {
    return this.column<number>('SELECT dimensions FROM vector_size')[0];
  }

  close(): void {
    this.statements.clear();
    this.database.close();
  }

  private create(): void {
    // Switching to WAL does not wait for a lock as other statements do, and another process may be creating the file.
    for (let tries = 1; ; tries++) {
      try {
        // Large pages make a scan of vectors about a third faster.
        this.database.exec('PRAGMA page_size = 32768; PRAGMA journal_mode = WAL');
        break;
      } catch (error) {
        if (tries === 100) throw error;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
      }
    }
    this.write(() => this.database.exec(SCHEMA));
  }

  private prepared(sql: string): Database.Statement {
    let statement = this.statements.get(sql);
    if (!statement) this.statements.set(sql, (statement = this.database.prepare(sql)));
    return statement;
  }
}
