import { type JsonObject, parseJson, stringifyJson } from '@gearbox/contracts';
import type { ConversationTurn } from '@gearbox/graph';
import type { Kysely } from 'kysely';
import { digest, timePrefix } from '../keys';
import { distinctRestrictions } from '../restrictions';
import type { Tables } from './schema';
import { type ConversationHead, memoryAfter, type NewTurn, sequelOf, titleOf, wasDeleted } from './turns';

export const EMPTY_HEAD: ConversationHead = { length: 0, memory: {}, restrictions: [] };

/** Runs refer to turns by number, so an erased one keeps its place. */
const ERASED = { turn: stringifyJson({ question: '', answer: '' }), shown: null };
const UNLISTED = { tenant: null, user_digest: null, app: null, name_digest: null, updated_at: null, about: null };

type Row = Tables['conversations'];

/** Changes one conversation, inside a transaction that has locked it. */
export class ConversationWriter {
  private head: ConversationHead;
  private readonly changes: Partial<Row>;

  constructor(
    private readonly tx: Kysely<Tables>,
    private readonly id: string,
    { head, about }: Pick<Row, 'head' | 'about'>,
  ) {
    this.head = parseJson(head) as ConversationHead;
    this.changes = { about };
  }

  /** A run's later report takes the place of its last if nothing came between. Otherwise it is a turn of its own. */
  async add(added: NewTurn): Promise<void> {
    const { tx, id, head } = this;
    const { runId, part, turn, shown, mayReplace } = added;
    if (wasDeleted(head, runId)) {
      // It may have been retried since the deletion, and wait now.
      this.head = { ...head, runsLeft: [...new Set(head.runsLeft).add(runId)] };
      return;
    }
    const earlier = await tx
      .selectFrom('turns')
      .select((select) => ['number', 'part', select('shown', 'is', null).as('isUnshown')])
      .where('conversation', '=', id)
      .where('run_id', '=', runId)
      .orderBy('part')
      .execute();
    const [first, last] = [earlier[0], earlier.at(-1)];
    // It has been added already, or its beginning has been erased or has expired.
    if (last ? last.part >= part || first?.isUnshown : part > 0) return;

    const restrictions = distinctRestrictions([...head.restrictions, ...(added.restrictions ?? [])]);
    // A run that left no turn may have read the last report, and is only as restricted as that was.
    const replaces = mayReplace && last?.number === head.length - 1 && restrictions.length === head.restrictions.length;
    const number = replaces ? head.length - 1 : head.length;
    const isSequel = first !== undefined && first.number !== number;
    const row = {
      part,
      turn: stringifyJson(isSequel ? sequelOf(turn) : turn),
      shown: isSequel ? null : stringifyJson(shown),
    };
    if (replaces) await this.updateTurn(number, row);
    else
      await tx
        .insertInto('turns')
        .values({ conversation: id, number, run_id: runId, ...row })
        .execute();
    if (isSequel)
      await this.updateTurn(first.number, { shown: stringifyJson({ ...shown, text: shown.text ?? turn.answer }) });
    const mayRetellErased = runId < timePrefix(head.erasedAt ?? 0);
    const memory = memoryAfter(head.memory, mayRetellErased ? undefined : added.memory, number, isSequel);
    this.head = { ...head, length: number + 1, memory, restrictions };
    this.list(added);
  }

  /** Leaves a mark, so that a turn which is still on its way does not bring the conversation back. */
  async clear(runsLeft: string[] = this.head.runsLeft ?? [], through = ''): Promise<void> {
    const rows = await this.tx.deleteFrom('turns').where('conversation', '=', this.id).returning('run_id').execute();
    const ids = [...runsLeft, ...rows.map(({ run_id }) => run_id), this.head.deletedThrough ?? '', through];
    const { length } = this.head;
    this.head = {
      ...EMPTY_HEAD,
      length,
      start: length,
      runsLeft,
      deletedThrough: ids.sort().at(-1),
      erasedAt: Date.now(),
    };
    Object.assign(this.changes, UNLISTED);
  }

  async erase(runId: string): Promise<void> {
    const { tx, id, changes } = this;
    const erasure = tx.updateTable('turns').set(ERASED).where('conversation', '=', id).where('run_id', '=', runId);
    if ((await erasure.executeTakeFirst()).numUpdatedRows === 0n) return;
    const first = await tx
      .selectFrom('turns')
      .select('turn')
      .where('conversation', '=', id)
      .where('shown', 'is not', null)
      .orderBy('number')
      .limit(1)
      .executeTakeFirst();
    if (!first) return this.clear();
    // A summary may retell the turn. It is made again when it is needed.
    this.head = { ...this.head, memory: {}, erasedAt: Date.now() };
    const title = titleOf((parseJson(first.turn) as ConversationTurn).question);
    changes.about &&= stringifyJson({ ...(parseJson(changes.about) as JsonObject), title });
  }

  async save(): Promise<void> {
    const row = { ...this.changes, head: stringifyJson(this.head) };
    await this.tx.updateTable('conversations').set(row).where('id', '=', this.id).execute();
  }

  private list({ turn, shown, owner }: NewTurn): void {
    if (!owner) return;
    const { tenant, user, app = null, name } = owner;
    Object.assign(this.changes, {
      tenant,
      app,
      user_digest: digest(user),
      name_digest: digest(name),
      updated_at: shown.at,
    });
    this.changes.about ??= stringifyJson({ id: name, user, title: titleOf(turn.question) });
  }

  private async updateTurn(number: number, changes: Partial<Tables['turns']>): Promise<void> {
    await this.tx
      .updateTable('turns')
      .set(changes)
      .where('conversation', '=', this.id)
      .where('number', '=', number)
      .execute();
  }
}
