import { type ConversationSummary, parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import type { ConversationTurn } from '@gearbox/graph';
import type { Kysely } from 'kysely';
import { digest, timePrefix } from '../keys';
import { ConversationWriter, EMPTY_HEAD } from './conversation-writer';
import type { History } from './history';
import type { Tables } from './schema';
import { type ConversationHead, isEmpty, type NewTurn, type ShownTurn, wasDeleted } from './turns';

export interface ConversationFilter {
  user?: string;
  apps?: string[];
  name?: string;
}

export interface ListedConversation extends Omit<ConversationSummary, 'updated_at'> {
  /** Its id in the store. */
  key: string;
  updatedAt: number;
}

export interface StoredTurn {
  number: number;
  runId: string;
  turn: ConversationTurn;
  shown: ShownTurn;
}

/** Conversations and their turns. */
export class ConversationHistory {
  constructor(private readonly history: History) {}

  /** A run that has reported a turn sees only what came before that, and nothing once that has been deleted. */
  async head(id: string, runId = ''): Promise<ConversationHead> {
    const row = await this.history.query((db) =>
      db
        .selectFrom('conversations')
        .select((inner) => [
          'head',
          inner
            .selectFrom('turns')
            .select('number')
            .where('conversation', '=', id)
            .where('run_id', '=', runId)
            .orderBy('part')
            .limit(1)
            .as('own'),
        ])
        .where('id', '=', id)
        .executeTakeFirst(),
    );
    const head = row ? (parseJson(row.head) as ConversationHead) : EMPTY_HEAD;
    if (runId && wasDeleted(head, runId)) return EMPTY_HEAD;
    return { ...head, length: row?.own ?? head.length };
  }

  /** By number, from `from` to `to`. */
  async turns(id: string, from: number, to: number): Promise<Map<number, ConversationTurn>> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('turns')
        .select(['number', 'turn'])
        .where('conversation', '=', id)
        .where((where) => where.between('number', from, to))
        .execute(),
    );
    return new Map(rows.map(({ number, turn }) => [number, parseJson(turn) as ConversationTurn]));
  }

  /** The ids of the runs that have a turn in it, or have outlasted its deletion. */
  async runsOf(id: string): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db.selectFrom('turns').select('run_id').distinct().where('conversation', '=', id).execute(),
    );
    const { runsLeft = [] } = await this.head(id);
    return [...runsLeft, ...rows.map(({ run_id }) => run_id)];
  }

  /** The turns that the user sees, oldest first. */
  async shownTurns(id: string, from: number, count: number): Promise<StoredTurn[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('turns')
        .select(['number', 'run_id', 'turn', 'shown'])
        .where('conversation', '=', id)
        .where('number', '>=', from)
        .where('shown', 'is not', null)
        .orderBy('number')
        .limit(count)
        .execute(),
    );
    return rows.map(({ number, run_id, turn, shown }) => ({
      number,
      runId: run_id,
      turn: parseJson(turn) as ConversationTurn,
      shown: parseJson(shown as string) as ShownTurn,
    }));
  }

  /** Users' conversations, the latest first. */
  async list(
    tenant: Tenant,
    { user, apps, name }: ConversationFilter,
    count: number,
    below?: Pick<ListedConversation, 'updatedAt' | 'key'>,
  ): Promise<ListedConversation[]> {
    // No app has such a name, and PostgreSQL would refuse to compare with it.
    const names = apps?.filter((app) => !app.includes('\0'));
    if (names?.length === 0) return [];
    const rows = await this.history.query((db) => {
      let query = db
        .selectFrom('conversations')
        .select(['id', 'app', 'updated_at', 'about'])
        .where('tenant', '=', tenant);
      if (user !== undefined) query = query.where('user_digest', '=', digest(user));
      if (name !== undefined) query = query.where('name_digest', '=', digest(name));
      // With a user, the expression keeps SQLite from choosing the app's index, which is far longer.
      if (names)
        query = query.where((where) =>
          where(user === undefined ? 'app' : where.fn.coalesce('app', where.val('')), 'in', names),
        );
      if (below)
        query = query.where((where) =>
          where(where.refTuple('updated_at', 'id'), '<', where.tuple(below.updatedAt, below.key)),
        );
      return query.orderBy('updated_at', 'desc').orderBy('id', 'desc').limit(count).execute();
    });
    return rows.map(({ id, app, updated_at, about }) => ({
      ...(parseJson(about as string) as Pick<ConversationSummary, 'id' | 'user' | 'title'>),
      key: id,
      app,
      updatedAt: updated_at as number,
    }));
  }

  /** Adding a turn twice adds it once. With no turns, it only starts the conversation's retention afresh. */
  append(id: string, turns: NewTurn[]): Promise<void> {
    return this.change(id, async (writer) => {
      for (const turn of turns) await writer.add(turn);
    });
  }

  /** `runIds` are those of its runs that are in Redis. One that failed without a turn is known only by its time. */
  delete(id: string, runIds: string[]): Promise<void> {
    return this.change(id, (writer) => writer.clear(runIds, timePrefix(Date.now())));
  }

  eraseRun(id: string, runId: string): Promise<void> {
    return this.change(id, (writer) => writer.erase(runId));
  }

  async keptSince(time: number, whose: 'users' | 'keys', count: number): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('conversations')
        .select('id')
        .where('tenant', whose === 'users' ? 'is not' : 'is', null)
        .where('kept_from', '<', time)
        .limit(count)
        .execute(),
    );
    return rows.map(({ id }) => id);
  }

  /** Unless it has been used since `time`. Its runs may outlast it, so it first becomes as one that was deleted. */
  expire(id: string, time: number): Promise<void> {
    return this.transact(async (tx) => {
      const row = await tx
        .updateTable('conversations')
        .set({ kept_from: Date.now() })
        .where('id', '=', id)
        .where('kept_from', '<', time)
        .returning(['head', 'about'])
        .executeTakeFirst();
      if (!row) return;
      const head = parseJson(row.head) as ConversationHead;
      if (isEmpty(head) && !head.runsLeft?.length) {
        await tx.deleteFrom('conversations').where('id', '=', id).execute();
        return;
      }
      const writer = new ConversationWriter(tx, id, row);
      await writer.clear([]);
      await writer.save();
    });
  }

  private change(id: string, work: (writer: ConversationWriter) => Promise<void>): Promise<void> {
    return this.transact(async (tx) => {
      // Writing first takes the lock, so the head cannot change before this ends.
      const row = await tx
        .insertInto('conversations')
        .values({ id, head: stringifyJson(EMPTY_HEAD), kept_from: Date.now() })
        .onConflict((conflict) => conflict.column('id').doUpdateSet({ kept_from: Date.now() }))
        .returning(['head', 'about'])
        .executeTakeFirstOrThrow();
      const writer = new ConversationWriter(tx, id, row);
      await work(writer);
      await writer.save();
    });
  }

  private transact(work: (tx: Kysely<Tables>) => Promise<void>): Promise<void> {
    return this.history.query((db) => db.transaction().execute(work));
  }
}
