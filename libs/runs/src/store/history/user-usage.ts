import { parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import { Batcher } from '@gearbox/platform';
import { dayOf, digest, timePrefix } from '../keys';
import type { RunHeader, Spending } from '../records';
import type { History } from './history';
import type { Tables } from './schema';

const ROWS_A_WRITE = 1000;
const AMOUNTS = ['input_tokens', 'output_tokens', 'nano_usd', 'unpriced_calls'] as const;

type Row = Tables['user_usage'];

export interface UserTotal extends Pick<Row, 'day' | 'app' | 'key_id' | (typeof AMOUNTS)[number]> {
  /** Null for all who have been erased. */
  user: string | null;
  runs: number;
}

/** What users have spent. They may be millions, so unlike other usage this is not kept in Redis. */
export class UserUsage {
  private readonly batcher = new Batcher<Row, void>((rows) => this.write(rows), { maxItems: ROWS_A_WRITE });

  constructor(private readonly history: History) {}

  /** What a run has spent so far. Saving it twice counts it once. */
  async save({ tenant, id, user, app, kind, key, createdAt, isHidden }: RunHeader, spent: Spending): Promise<void> {
    if (user === undefined || isHidden) return;
    await this.batcher.add({
      tenant,
      run_id: id,
      day: dayOf(createdAt),
      user_digest: digest(user),
      user_name: stringifyJson(user),
      app: app ?? `(${kind})`,
      key_id: key,
      input_tokens: spent.inputTokens,
      output_tokens: spent.outputTokens,
      nano_usd: spent.nanoUsd,
      unpriced_calls: spent.unpricedCalls,
    });
  }

  /** Of the runs that began from `from` until before `to`. Only the columns in `by` mean anything. */
  async totals(tenant: Tenant, from: number, to: number, by: ('day' | 'app' | 'key_id')[]): Promise<UserTotal[]> {
    const rows = await this.history.query((db) =>
      db
        .selectFrom('user_usage')
        .select(['user_name', ...by])
        .select(({ fn }) => [fn.countAll<number>().as('runs'), ...AMOUNTS.map((name) => fn.sum<number>(name).as(name))])
        .where('tenant', '=', tenant)
        .where('run_id', '>=', timePrefix(from))
        .where('run_id', '<', timePrefix(to))
        .groupBy(['user_name', ...by])
        .execute(),
    );
    return rows.map(({ user_name, runs, ...row }) => ({
      ...row,
      runs: Number(runs),
      user: parseJson(user_name ?? 'null') as string | null,
    }));
  }

  /** The totals stay, under no name. */
  async forget(tenant: Tenant, user: string): Promise<void> {
    await this.history.query((db) =>
      db
        .updateTable('user_usage')
        .set({ user_digest: null, user_name: null })
        .where('tenant', '=', tenant)
        .where('user_digest', '=', digest(user))
        .execute(),
    );
  }

  /** A row's user is never written again, so a late write cannot name one who has been erased. */
  private async write(all: Row[]): Promise<void[]> {
    const tokensOf = (row: Row): number => row.input_tokens + row.output_tokens;
    const ordered = all.toSorted((a, b) =>
      a.run_id === b.run_id ? tokensOf(a) - tokensOf(b) : a.run_id < b.run_id ? -1 : 1,
    );
    await this.history.query((db) =>
      db
        .insertInto('user_usage')
        .values([...new Map(ordered.map((row) => [row.run_id, row])).values()])
        .onConflict((conflict) =>
          conflict
            .columns(['tenant', 'run_id'])
            .doUpdateSet((row) => Object.fromEntries(AMOUNTS.map((name) => [name, row.ref(`excluded.${name}`)])))
            .whereRef('excluded.input_tokens', '>=', 'user_usage.input_tokens'),
        )
        .execute(),
    );
    return all.map(() => undefined);
  }
}
