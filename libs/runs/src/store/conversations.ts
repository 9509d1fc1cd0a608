import { parseJson } from '@gearbox/contracts';
import type { ConversationTurn } from '@gearbox/graph';
import { storageFailed } from '@gearbox/platform';
import type { ConversationHistory } from './history/conversation-history';
import type { ConversationHead, NewTurn } from './history/turns';
import { keys, runKeyIn } from './keys';
import type { LargeValues } from './large-values';
import type { Partitions } from './partitions';

/** What a run reads of its conversation. */
export interface ConversationReader {
  head(id: string, runId: string): Promise<ConversationHead>;
  /** By number. Those of a conversation that has expired are missing. */
  turns(id: string, from: number, to: number): Promise<Map<number, ConversationTurn>>;
}

/**
 * Conversations, wherever their turns are. A run's commit adds its turn to a list in Redis, and a timer moves it to the
 * history. A reader that comes sooner moves it itself.
 */
export class Conversations implements ConversationReader {
  constructor(
    private readonly partitions: Partitions,
    private readonly values: LargeValues,
    readonly history: ConversationHistory,
  ) {}

  async head(id: string, runId?: string): Promise<ConversationHead> {
    await this.moveToHistory(id);
    return this.history.head(id, runId);
  }

  /** A run has read the head before it names any turn, so they are all in the history. */
  turns(id: string, from: number, to: number): Promise<Map<number, ConversationTurn>> {
    return this.history.turns(id, from, to);
  }

  /** The runs that have their turn or wait for it, in order. */
  async queue(id: string): Promise<string[]> {
    const partition = this.partitions.ofConversation(id);
    return parseJson((await partition.redis.hget(partition.key(keys.conversation(id)), 'queue')) ?? '[]') as string[];
  }

  /** It has runs under way, or turns that the history lacks. */
  async isInUse(id: string): Promise<boolean> {
    const partition = this.partitions.ofConversation(id);
    return (await partition.redis.exists(partition.key(keys.conversation(id)), partition.key(keys.newTurns(id)))) > 0;
  }

  /** A run that is older than a move to a cluster may leave its turn in another partition than the conversation's. */
  async moveToHistory(id: string, partition = this.partitions.ofConversation(id)): Promise<void> {
    const key = partition.key(keys.newTurns(id));
    const stored = await partition.redis.lrange(key, 0, -1).catch(storageFailed);
    if (stored.length === 0) return;
    await this.history.append(id, await Promise.all(stored.map((turn) => this.values.parse<NewTurn>(turn))));
    await Promise.all(stored.map((turn) => partition.redis.lrem(key, 1, turn))).catch(storageFailed);
  }

  /** Its runs go on, and leave no turn. */
  async delete(id: string): Promise<void> {
    const queue = await this.queue(id);
    await this.moveToHistory(id);
    await this.history.delete(id, [...queue, ...(await this.runsInRedis(id))]);
  }

  async eraseRun(id: string, runId: string): Promise<void> {
    await this.moveToHistory(id);
    await this.history.eraseRun(id, runId);
  }

  /** Removes those that have been idle since `time`. Gives all that it looked at. */
  async expire(time: number, whose: 'users' | 'keys', count: number): Promise<string[]> {
    const ids = await this.history.keptSince(time, whose, count);
    for (const id of ids) {
      const isNeeded = (await this.isInUse(id)) || (await this.runsInRedis(id)).length > 0;
      await (isNeeded ? this.history.append(id, []) : this.history.expire(id, time));
    }
    return ids;
  }

  /** A run that waits has left the queue, and may read the earlier turns weeks later. */
  private async runsInRedis(id: string): Promise<string[]> {
    const found = (await this.history.runsOf(id)).map(async (runId) => {
      const partition = this.partitions.ofRun(runId);
      return (await partition.redis.exists(partition.key(runKeyIn(id, runId)))) ? [runId] : [];
    });
    return (await Promise.all(found)).flat();
  }
}
