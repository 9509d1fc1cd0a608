import type { RunStore } from '../store/run-store';

const AT_ONCE = 200;
/** A run past its time cannot be brought back. This much later, one that was brought back just before is in Redis. */
const LONGEST_GRACE_MS = 60_000;

/** Blobs go first: while the row stands, a crash only means that this is done again. */
async function expireRuns(store: RunStore, keptSince: number): Promise<boolean> {
  const due = await store.endedRuns.keptSince(keptSince, AT_ONCE);
  if (due.length === 0) return false;
  const isBack = await Promise.all(due.map((run) => store.isInRedis(run)));
  const gone = due.filter((_, index) => !isBack[index]);
  await Promise.all(gone.map(({ id }) => store.archives.remove(id)));
  await store.endedRuns.expire(
    gone,
    due.filter((_, index) => isBack[index]),
  );
  await store.files.forgetUsesBy(
    'run_id',
    gone.map(({ id }) => id),
  );
  return due.length === AT_ONCE;
}

async function expireConversations(store: RunStore, keptSince: number, whose: 'users' | 'keys'): Promise<boolean> {
  const due = await store.conversations.expire(keptSince, whose, AT_ONCE);
  await store.files.forgetUsesBy('conversation', due);
  return due.length === AT_ONCE;
}

/** Removes some of the runs, conversations and files whose retention is over. True if there may be more. */
export async function expireHistory(store: RunStore): Promise<boolean> {
  const keptSince = Date.now() - store.retentionMs;
  const hasMoreRuns = await expireRuns(store, keptSince - Math.min(LONGEST_GRACE_MS, store.retentionMs / 4));
  const hasMoreOfKeys = await expireConversations(store, keptSince, 'keys');
  const hasMoreOfUsers = await expireConversations(store, Date.now() - store.conversationRetentionMs, 'users');
  const hasMoreFiles = await store.files.expire();
  return hasMoreRuns || hasMoreOfKeys || hasMoreOfUsers || hasMoreFiles;
}
