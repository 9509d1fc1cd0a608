import { parseJson, type StoredFile, stringifyJson, type Tenant } from '@gearbox/contracts';
import type { RunAddress } from '../keys';
import type { FileTables } from './file-schema';
import type { History } from './history';

export type FileUse = Omit<FileTables['file_uses'], 'file_id'>;

export interface FileRecord extends StoredFile {
  tenant: Tenant;
  owner: string;
  key: string;
  /** For a file that came as base64: the text before it. */
  head?: string;
  isFromTool?: boolean;
}

/** The records of files, and of the runs that have them. */
export class FileHistory {
  constructor(private readonly history: History) {}

  /** Gives the state of the file's row, which may have been there before. */
  async announce(record: FileRecord, payer: string, reviewAt: number): Promise<FileTables['files']['state']> {
    const { id, tenant, owner, key: key_id, size, ...about } = record;
    const row = { id, tenant, owner, payer, key_id, size, about: stringifyJson(about), review_at: reviewAt };
    const { state } = await this.history.query((db) =>
      db
        .insertInto('files')
        .values({ ...row, state: 'arriving' })
        .onConflict((conflict) => conflict.column('id').doUpdateSet({ review_at: reviewAt }))
        .returning('state')
        .executeTakeFirstOrThrow(),
    );
    return state;
  }

  /** False if it has been erased meanwhile. */
  async markStored(id: string): Promise<boolean> {
    const { numUpdatedRows } = await this.history.query((db) =>
      db
        .updateTable('files')
        .set({ state: 'stored' })
        .where('id', '=', id)
        .where('state', '!=', 'leaving')
        .executeTakeFirst(),
    );
    return numUpdatedRows > 0;
  }

  /** No request finds them from now on, and if this process dies, another ends their removal. With `dueBy`, only those not used since. */
  async markLeaving(ids: string[], dueBy?: number): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db
        .updateTable('files')
        .set({ state: 'leaving', review_at: 0 })
        .where('id', 'in', ids)
        .$if(dueBy !== undefined, (query) => query.where('review_at', '<=', dueBy as number))
        .returning('id')
        .execute(),
    );
    return rows.map(({ id }) => id);
  }

  async forget(ids: string[]): Promise<void> {
    await this.history.query(async (db) => {
      await db.deleteFrom('file_uses').where('file_id', 'in', ids).execute();
      await db.deleteFrom('files').where('id', 'in', ids).where('state', '=', 'leaving').execute();
    });
  }

  async usage(payer: string): Promise<{ files: number; bytes: number }> {
    const { files, bytes } = await this.history.query((db) =>
      db
        .selectFrom('files')
        .select(({ fn }) => [fn.countAll().as('files'), fn.sum('size').as('bytes')])
        .where('payer', '=', payer)
        .executeTakeFirstOrThrow(),
    );
    return { files: Number(files), bytes: Number(bytes) };
  }

  async find(tenant: Tenant, ids: string[]): Promise<FileRecord[]> {
    if (ids.length === 0) return [];
    const rows = await this.history.query((db) =>
      db
        .selectFrom('files')
        .selectAll()
        .where('id', 'in', ids)
        .where('tenant', '=', tenant)
        .where('state', '=', 'stored')
        .execute(),
    );
    return rows.map(({ id, owner, key_id: key, size, about }) => ({
      ...(parseJson(about) as Pick<FileRecord, 'name' | 'media_type'>),
      id,
      tenant,
      owner,
      key,
      size,
    }));
  }

  /** Those of the files that a run, a conversation or any run of an owner has had. */
  async usedAmong(ids: string[], by: keyof FileUse, value: string): Promise<Set<string>> {
    if (ids.length === 0) return new Set();
    const rows = await this.history.query((db) =>
      db
        .selectFrom('file_uses')
        .select('file_id')
        .distinct()
        .where('file_id', 'in', ids)
        .where(by, '=', value)
        .execute(),
    );
    return new Set(rows.map(({ file_id }) => file_id));
  }

  async noteUse(ids: string[], use: FileUse, reviewAt: number): Promise<void> {
    if (ids.length === 0) return;
    await this.postpone(ids, reviewAt);
    await this.history.query((db) =>
      db
        .insertInto('file_uses')
        .values(ids.map((file_id) => ({ file_id, ...use })))
        .onConflict((conflict) => conflict.doNothing())
        .execute(),
    );
  }

  async postpone(ids: string[], reviewAt: number): Promise<void> {
    await this.history.query((db) =>
      db
        .updateTable('files')
        .set({ review_at: reviewAt })
        .where('id', 'in', ids)
        .where('state', '!=', 'leaving')
        .execute(),
    );
  }

  async ownedBy(owner: string, count: number): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db.selectFrom('files').select('id').where('owner', '=', owner).limit(count).execute(),
    );
    return rows.map(({ id }) => id);
  }

  /** The files that only this run, this conversation or this owner's runs have. */
  async usedOnlyBy(by: keyof FileUse, value: string, count: number): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('file_uses as own')
        .select('own.file_id')
        .distinct()
        .where(`own.${by}`, '=', value)
        .where((where) =>
          where.not(
            where.exists(
              where
                .selectFrom('file_uses as other')
                .select('other.run_id')
                .whereRef('other.file_id', '=', 'own.file_id')
                .where((eb) => eb.or([eb(`other.${by}`, '!=', value), eb(`other.${by}`, 'is', null)])),
            ),
          ),
        )
        .limit(count)
        .execute(),
    );
    return rows.map(({ file_id }) => file_id);
  }

  /** A key's file stays with the runs that have it, so that it is still erased with them or their user. Gives those runs. */
  async takeKeysFilesOutOf(conversation: string): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db
        .updateTable('file_uses')
        .set({ conversation: null })
        .where('conversation', '=', conversation)
        .where((eb) =>
          eb(
            'owner',
            '!=',
            eb.selectFrom('files').select('files.owner').whereRef('files.id', '=', 'file_uses.file_id'),
          ),
        )
        .returning('run_id')
        .execute(),
    );
    return rows.map(({ run_id }) => run_id);
  }

  async forgetUses(by: keyof FileUse, value: string): Promise<void> {
    await this.history.query((db) => db.deleteFrom('file_uses').where(by, '=', value).execute());
  }

  /** The runs that have a file, among these runs or in these conversations. */
  async runsWithFiles(by: 'run_id' | 'conversation', values: string[]): Promise<RunAddress[]> {
    if (values.length === 0) return [];
    const rows = await this.history.query((db) =>
      db
        .selectFrom('file_uses')
        .innerJoin('files', 'files.id', 'file_uses.file_id')
        .select(['files.tenant', 'file_uses.run_id as id'])
        .distinct()
        .where(`file_uses.${by}`, 'in', values)
        .execute(),
    );
    return rows as RunAddress[];
  }

  /** Unless the history still has the run or its conversation. */
  async forgetExpiredUses({ tenant, id }: RunAddress): Promise<void> {
    await this.history.query((db) =>
      db
        .deleteFrom('file_uses')
        .where('run_id', '=', id)
        .where((eb) =>
          eb.not(eb.exists(eb.selectFrom('runs').select('id').where('tenant', '=', tenant).where('id', '=', id))),
        )
        .where((eb) =>
          eb.not(
            eb.exists(
              eb.selectFrom('turns').select('number').whereRef('turns.conversation', '=', 'file_uses.conversation'),
            ),
          ),
        )
        .execute(),
    );
  }

  due(time: number, count: number): Promise<Pick<FileTables['files'], 'id' | 'tenant' | 'state'>[]> {
    return this.history.query((db) =>
      db.selectFrom('files').select(['id', 'tenant', 'state']).where('review_at', '<=', time).limit(count).execute(),
    );
  }

  /** Newest first, each with whether the history has its run or its conversation. */
  async usesOf(id: string, tenant: Tenant): Promise<{ runId: string; isInHistory: boolean }[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('file_uses')
        .leftJoin('runs', (join) => join.on('runs.tenant', '=', tenant).onRef('runs.id', '=', 'file_uses.run_id'))
        .select((eb) => [
          'file_uses.run_id',
          'runs.id as run',
          eb
            .selectFrom('turns')
            .select('number')
            .whereRef('turns.conversation', '=', 'file_uses.conversation')
            .limit(1)
            .as('turn'),
        ])
        .where('file_uses.file_id', '=', id)
        .orderBy('file_uses.run_id', 'desc')
        .execute(),
    );
    return rows.map(({ run_id, run, turn }) => ({
      runId: run_id,
      isInHistory: (run ?? turn) !== null,
    }));
  }
}
