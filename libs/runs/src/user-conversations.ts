import type { Caller } from '@gearbox/catalog';
import { userText } from '@gearbox/composites';
import {
  type ConversationMessage,
  type ConversationOwner,
  type ConversationQuery,
  type ConversationSummary,
  GearboxError,
  type Json,
  type Page,
  type Tenant,
} from '@gearbox/contracts';
import { maySeeContents, readsAllRuns } from './reading/access';
import { decodeCursor, pageOf } from './reading/page';
import { RunView } from './reading/run-view';
import { assertMayRunApp } from './run-limits';
import type { ConversationFilter, ListedConversation, StoredTurn } from './store/history/conversation-history';
import { type ConversationHead, isEmpty, titleOf, wasDeleted } from './store/history/turns';
import { conversationId, timeOfRun } from './store/keys';
import { field } from './store/records';
import { parseEntry } from './store/run-lists';
import type { RunStore } from './store/run-store';
import { userFor } from './token-request';

const noSuchConversation = (name: string): GearboxError =>
  new GearboxError('not_found', `There is no conversation "${name}".`);
const badCursor = (): GearboxError =>
  new GearboxError('invalid_request', '"cursor" must be the "next" of an earlier page.');
const timeText = (time: number): string => new Date(time).toISOString();

function filterOf(caller: Caller, { user, app }: ConversationOwner): ConversationFilter {
  if (app !== undefined) assertMayRunApp(caller, app);
  return { user: userFor(caller, user), apps: app === undefined ? caller.key?.apps : [app] };
}

/** Each turn is two messages, and a message's place is its number among them. */
function messagesOf({ number, runId, turn, shown }: StoredTurn): [place: number, message: ConversationMessage][] {
  const { status, text = turn.answer, citations = [], at } = shown;
  const common = { run_id: runId, status };
  return [
    [
      2 * number,
      {
        role: 'user',
        text: turn.question,
        ...common,
        attachments: turn.attachments ?? [],
        citations: [],
        created_at: timeText(timeOfRun(runId)),
      },
    ],
    [2 * number + 1, { role: 'assistant', text, ...common, attachments: [], citations, created_at: timeText(at) }],
  ];
}

/** What callers do with conversations. One that has a user is open to every key that may run its app. */
export class UserConversations {
  constructor(private readonly store: RunStore) {}

  /** The latest first. */
  async list(caller: Caller, query: ConversationQuery): Promise<Page<ConversationSummary>> {
    const filter = filterOf(caller, query);
    if (filter.user === undefined && !readsAllRuns(caller))
      throw new GearboxError('invalid_request', 'Name the "user" whose conversations are to be listed.');
    const [, time, key] = (query.cursor && /^(\d{1,15}) ([ -~]+)$/.exec(decodeCursor(query.cursor))) || [];
    if (query.cursor && !key) throw badCursor();
    const found = await this.find(
      caller.tenant,
      filter,
      query.limit + 1,
      key ? { updatedAt: Number(time), key } : undefined,
    );
    return pageOf(
      found.map(({ key: place, id, app, user, title, updatedAt }) => [
        `${updatedAt} ${place}`,
        { id, app, user, title, updated_at: timeText(updatedAt) },
      ]),
      query.limit,
    );
  }

  /** Oldest first. Runs that have not had their turn yet come last, with no text. */
  async messages(caller: Caller, name: string, query: ConversationQuery): Promise<Page<ConversationMessage>> {
    const { cursor, limit } = query;
    if (cursor && !/^\d{1,9}$/.test(decodeCursor(cursor))) throw badCursor();
    const from = cursor ? Number(decodeCursor(cursor)) + 1 : 0;
    const id = await this.idOf(caller, name, query);
    const { head, underWay } = await this.read(caller.tenant, id);
    if (isEmpty(head) && underWay.length === 0) throw noSuchConversation(name);
    if (!maySeeContents(caller, head.restrictions))
      throw new GearboxError('forbidden', "This conversation has read a document that is outside this key's groups.");
    const stored = await this.store.conversations.history.shownTurns(
      id,
      Math.floor(from / 2),
      Math.floor(limit / 2) + 2,
    );
    const turns = [...stored.filter(({ number }) => number < head.length), ...underWay];
    const found = turns.flatMap(messagesOf).filter(([place]) => place >= from);
    return pageOf(
      found.map(([place, message]) => [String(place), message]),
      limit,
    );
  }

  async delete(caller: Caller, name: string, owner: ConversationOwner): Promise<void> {
    const id = await this.idOf(caller, name, owner);
    const { head, underWay } = await this.read(caller.tenant, id);
    if (isEmpty(head) && underWay.length === 0) throw noSuchConversation(name);
    await this.store.files.eraseUses('conversation', id);
    await this.store.conversations.delete(id);
  }

  /** Without a user it is the key's own. Without an app it is with the only one that has it. */
  private async idOf(caller: Caller, name: string, owner: ConversationOwner): Promise<string> {
    const { tenant, id: key } = caller;
    const filter = filterOf(caller, owner);
    const { user, apps } = filter;
    if (user === undefined || apps?.length === 1)
      return conversationId({ tenant, key, conversation: name, user, app: apps?.[0] });
    const [found, another] = await this.find(tenant, { ...filter, name }, 2);
    if (another)
      throw new GearboxError(
        'invalid_request',
        `This user has a conversation "${name}" with several apps. Name the "app".`,
      );
    if (!found) throw noSuchConversation(name);
    return found.key;
  }

  /** A run's turn is stored when it leaves the queue, so reading the queue first misses none. */
  private async read(tenant: Tenant, id: string): Promise<{ head: ConversationHead; underWay: StoredTurn[] }> {
    const { conversations, partitions } = this.store;
    partitions.assertAnswering(partitions.ofConversation(id));
    const queue = await conversations.queue(id);
    const views = await Promise.all(
      queue.map((runId) => RunView.findInRedis(this.store, { tenant, id: runId }, 'body')),
    );
    const head = await conversations.head(id);
    const underWay: StoredTurn[] = [];
    for (const view of views) {
      if (!view || wasDeleted(head, view.header.id)) continue;
      const { id: runId, createdAt } = view.header;
      if ((await conversations.history.head(id, runId)).length < head.length) continue;
      const [said, input = null] = await view.load<Json>([field.said, field.input]);
      const turn = { question: userText(said ?? input), answer: '', attachments: view.header.attachments };
      underWay.push({
        number: head.length + underWay.length,
        runId,
        turn,
        shown: { status: view.status, at: createdAt },
      });
    }
    return { head, underWay };
  }

  private async find(
    tenant: Tenant,
    filter: ConversationFilter,
    count: number,
    below?: Pick<ListedConversation, 'updatedAt' | 'key'>,
  ): Promise<ListedConversation[]> {
    const beginning = (await this.catchUp(tenant, filter)).filter(
      ({ updatedAt }) => updatedAt < (below?.updatedAt ?? Infinity),
    );
    const stored = await this.store.conversations.history.list(tenant, filter, count, below);
    const unstored = beginning.filter(({ key }) => !stored.some((other) => other.key === key));
    return [...stored, ...unstored].sort((a, b) => b.updatedAt - a.updatedAt).slice(0, count);
  }

  /** Brings the history up to date with a user's runs in Redis. Gives the conversations whose first turn is under way. */
  private async catchUp(tenant: Tenant, { user, apps, name }: ConversationFilter): Promise<ListedConversation[]> {
    if (user === undefined) return [];
    const { lists, conversations } = this.store;
    const recent = new Map<string, Pick<ListedConversation, 'id' | 'app'>>();
    for await (const entries of lists.pagesOfUser(tenant, user))
      for (const { app, conversation } of entries.map(parseEntry))
        if (conversation && (name ?? conversation) === conversation && (apps?.includes(app) ?? true))
          recent.set(conversationId({ tenant, key: '', conversation, user, app }), {
            id: conversation,
            app: app || null,
          });
    const found = await Promise.all(
      [...recent].map(async ([key, names]): Promise<ListedConversation[]> => {
        if (!(await conversations.isInUse(key))) return [];
        const { head, underWay } = await this.read(tenant, key);
        const [first] = underWay;
        return first && isEmpty(head)
          ? [{ ...names, key, user, title: titleOf(first.turn.question), updatedAt: first.shown.at }]
          : [];
      }),
    );
    return found.flat();
  }
}
