import { type Feedback, parseJson, type RunStatus, stringifyJson, type Tenant } from '@gearbox/contracts';
import { Batcher } from '@gearbox/platform';
import { digest, type RunAddress } from '../keys';
import { isBlobReference } from '../large-values';
import type { Field } from '../protocol';
import { field, type RunEnd, type RunHeader } from '../records';
import type { History } from './history';
import type { Tables } from './schema';

/** Each row takes 14 parameters, and SQLite allows 32,766 in a statement. */
const ROWS_A_WRITE = 1000;

export interface EndedRun {
  header: RunHeader;
  end: RunEnd;
  commits: number;
  /** It has a call of unknown outcome, so it must not expire. */
  isUnsettled: boolean;
  fields: Field[];
}

export interface StoredSummary {
  id: string;
  commits: number;
  keptFrom: number | null;
  fields: Field[];
}

export interface RunFilter {
  key?: string;
  app?: string;
  version?: number;
  conversation?: string;
  user?: string;
  status?: RunStatus;
  /** Only runs that have feedback, with at most this score. */
  maxScore?: number;
  /** Ids, or the starts of ids: below the one, and from the other. */
  below?: string;
  from?: string;
}

const SUMMARY_COLUMNS = ['id', 'commits', 'kept_from', 'fields'] as const;

function summaryOf({
  id,
  commits,
  kept_from,
  fields,
}: Pick<Tables['runs'], (typeof SUMMARY_COLUMNS)[number]>): StoredSummary {
  return { id, commits, keptFrom: kept_from, fields: parseJson(fields) as Field[] };
}

function scoreIn(fields: Field[]): number | null {
  const [, stored] = fields.find(([name]) => name === field.feedback) ?? [];
  if (stored === undefined) return null;
  return isBlobReference(stored) ? 0 : (parseJson(stored) as Feedback).score;
}

function rowOf({ header, end, commits, isUnsettled, fields }: EndedRun): Tables['runs'] {
  const { tenant, id, key, app = null, version = null, conversation, user, traceId, isHidden } = header;
  return {
    tenant,
    id,
    key_id: key,
    app,
    version,
    status: end.status,
    conversation_digest: conversation === undefined ? null : digest(conversation),
    user_digest: user === undefined ? null : digest(user),
    trace_id: traceId === id ? null : traceId,
    is_listed: isHidden ? 0 : 1,
    score: scoreIn(fields),
    kept_from: isUnsettled ? null : end.at,
    commits,
    fields: stringifyJson(fields),
  };
}

/** A row for each run that has left Redis. */
export class RunHistory {
  private readonly batcher = new Batcher<EndedRun, boolean>((runs) => this.write(runs), { maxItems: ROWS_A_WRITE });

  constructor(private readonly history: History) {}

  /** Resolves once it is on disk. False if the history has the run with more commits, which it then keeps. */
  save(run: EndedRun): Promise<boolean> {
    return this.batcher.add(run);
  }

  async find({ tenant, id }: RunAddress): Promise<StoredSummary | undefined> {
    const row = await this.history.query((db) =>
      db
        .selectFrom('runs')
        .select(SUMMARY_COLUMNS)
        .where('tenant', '=', tenant)
        .where('id', '=', id)
        .executeTakeFirst(),
    );
    return row && summaryOf(row);
  }

  /** Newest first. */
  async list(
    tenant: Tenant,
    { key, app, version, conversation, user, status, maxScore, below, from }: RunFilter,
    count: number,
  ): Promise<StoredSummary[]> {
    // No app or trigger has such a name or version, and PostgreSQL would refuse to compare with it.
    if (`${app}${key}`.includes('\0') || Math.abs(version ?? 0) >= 2 ** 31) return [];
    const rows = await this.history.query((db) => {
      const conversation_digest = conversation === undefined ? undefined : digest(conversation);
      const user_digest = user === undefined ? undefined : digest(user);
      let query = db
        .selectFrom('runs')
        .select(SUMMARY_COLUMNS)
        .where((where) =>
          where.and({ tenant, is_listed: 1, key_id: key, app, version, status, conversation_digest, user_digest }),
        );
      if (maxScore !== undefined) query = query.where('score', '<=', maxScore);
      if (below !== undefined) query = query.where('id', '<', below);
      if (from !== undefined) query = query.where('id', '>=', from);
      return query.orderBy('id', 'desc').limit(count).execute();
    });
    return rows.map(summaryOf);
  }

  /** The runs that continued a caller's trace. */
  async ofTrace(tenant: Tenant, traceId: string): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db.selectFrom('runs').select('id').where('tenant', '=', tenant).where('trace_id', '=', traceId).execute(),
    );
    return rows.map(({ id }) => id);
  }

  /** Some of a user's runs, hidden ones included. */
  async ofUser(tenant: Tenant, user: string, count: number): Promise<string[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('runs')
        .select('id')
        .where('tenant', '=', tenant)
        .where('user_digest', '=', digest(user))
        .limit(count)
        .execute(),
    );
    return rows.map(({ id }) => id);
  }

  keptSince(time: number, count: number): Promise<RunAddress[]> {
    return this.history.query((db) =>
      db
        .selectFrom('runs')
        .select(['tenant', 'id'])
        .where('kept_from', '<', time)
        .limit(count)
        .$castTo<RunAddress>()
        .execute(),
    );
  }

  /** Removes some runs, and starts the retention of others afresh. */
  async expire(gone: RunAddress[], kept: RunAddress[]): Promise<void> {
    await this.history.query((db) =>
      db.transaction().execute(async (tx) => {
        for (const { tenant, id } of gone)
          await tx.deleteFrom('runs').where('tenant', '=', tenant).where('id', '=', id).execute();
        for (const { tenant, id } of kept)
          await tx
            .updateTable('runs')
            .set({ kept_from: Date.now() })
            .where('tenant', '=', tenant)
            .where('id', '=', id)
            .execute();
      }),
    );
  }

  private async write(runs: EndedRun[]): Promise<boolean[]> {
    // One statement may not change a row twice, and two that lock rows in different orders would deadlock.
    const ordered = runs.map(rowOf).sort((a, b) => (a.id === b.id ? a.commits - b.commits : a.id < b.id ? -1 : 1));
    const rows = [...new Map(ordered.map((row) => [row.id, row])).values()];
    const written = await this.history.query((db) =>
      db
        .insertInto('runs')
        .values(rows)
        .onConflict((conflict) =>
          conflict
            .columns(['tenant', 'id'])
            .doUpdateSet((excluded) => ({
              status: excluded.ref('excluded.status'),
              score: excluded.ref('excluded.score'),
              kept_from: excluded.ref('excluded.kept_from'),
              commits: excluded.ref('excluded.commits'),
              fields: excluded.ref('excluded.fields'),
            }))
            .whereRef('excluded.commits', '>=', 'runs.commits'),
        )
        .returning('id')
        .execute(),
    );
    const ids = new Set(written.map(({ id }) => id));
    return runs.map(({ header }) => ids.has(header.id));
  }
}
