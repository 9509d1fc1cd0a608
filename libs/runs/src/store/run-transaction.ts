import { parseJson, stringifyJson } from '@gearbox/contracts';
import { countersOf, type RunCounters, type StoredCounters } from './counters';
import type { NewTurn } from './history/turns';
import {
  ABORT_CHANNEL,
  conversationId,
  jobId,
  keys,
  IDLINGS_KEY,
  idlingField,
  type Timer,
  timerKey,
  timerMember,
} from './keys';
import type { Claim, Conflict, Entry, Field, Floor, JobAddress, JobEnding, Lease, Stored } from './protocol';
import { type JobData, storedJobData } from './job-data';
import { field, type RunHeader, type Spending } from './records';
import { approvalEntry, listEntry, userEntry } from './run-lists';
import { memoryOf, Transaction } from './transaction';

/** Long enough for any process that had read the run's older summary to have used it. */
const DEPARTURE_SECONDS = 600;

/** All that a change to a run can do beside writing its fields. The rest of the library sends Redis no command. */
export class RunTransaction extends Transaction {
  private checksSteps = false;

  /** The run is new. */
  create(watcher: string | undefined): void {
    this.extras.isNew = true;
    this.extras.watcher = watcher;
    if (watcher) this.draft.sets.push(field.watchers, watcher);
  }

  /** The commit applies only if its tenant's catalog is still at this revision. Not on a cluster. */
  relyOnCatalog(headKey: string, revision: number): void {
    this.guard(headKey, 'revision', revision > 0 && String(revision));
  }

  /** The commit applies only if the idempotency key still holds what was read. Not on a cluster. */
  claim(claim: Claim, read: Stored): void {
    this.guard(claim.key, claim.field, read);
    this.extras.claim = claim;
  }

  /** No job of the epoch starts again, and no commit of it applies. */
  endEpoch(): void {
    this.extras.endsEpoch = true;
    this.draft.jobs = [];
  }

  /** Wakes the clients that wait for the run rather than stream it. */
  announceStatus(): void {
    this.extras.hasNewStatus = true;
  }

  /** The commit relies on them, and so conflicts with any other. */
  async counters(): Promise<RunCounters> {
    return countersOf((await this.read(field.counters)) as StoredCounters);
  }

  countSteps(count: number): void {
    this.draft.steps += count;
    this.checksSteps = true;
  }

  get isNew(): boolean {
    return this.draft.extras?.isNew === true;
  }

  get startsSteps(): boolean {
    return this.draft.steps > 0;
  }

  /** False if the steps that this commit counts take the run past its limit. Otherwise the commit checks it again. */
  keepsStepsWithin(maxSteps: number): boolean {
    const { steps } = this.draft;
    if (this.checksSteps && this.cache.steps + steps > maxSteps) return false;
    if (steps > 0) this.draft.maxSteps = maxSteps;
    return true;
  }

  spend(spending: Spending): void {
    const total = this.draft.spending;
    total.inputTokens += spending.inputTokens;
    total.outputTokens += spending.outputTokens;
    total.nanoUsd += spending.nanoUsd;
    total.unpricedCalls += spending.unpricedCalls;
    total.estimatedCalls += spending.estimatedCalls;
  }

  /**
   * Opens the budget of the run, or of the inner app at `path`, with what has been spent. A ledger that is still there
   * stays as it is, since it alone knows of the calls that have not been reported yet.
   */
  openLedger(path: string, { inputTokens, outputTokens, nanoUsd }: Spending): void {
    const key = keys.runLedger(this.address, path);
    this.command('HSETNX', key, 'spentTokens', inputTokens + outputTokens);
    this.command('HSETNX', key, 'spentUsd', nanoUsd);
  }

  /** From just before an unsafe call is sent. */
  markUnanswered(path: string, node: string): void {
    (this.extras.unanswered ??= Object.create(null) as Record<string, string>)[path] = node;
  }

  markAnswered(path: string): void {
    (this.extras.unanswered ??= Object.create(null) as Record<string, false>)[path] = false;
  }

  /** Unless it is late, the commit applies only while the lease is held. */
  hold(lease: Lease, ending?: JobEnding): void {
    this.draft.holds.push({ lease, ending });
  }

  /** The leases that a conflict found to be lost. */
  lostIn({ lost = [] }: Conflict): Lease[] {
    return lost.flatMap((index) => this.draft.holds[index]?.lease ?? []);
  }

  /** It is never counted down, so no step is given the floor for the rest of the epoch. */
  countDeferredMove(): void {
    this.extras.deferredMoves = (this.extras.deferredMoves ?? 0) + 1;
  }

  noteOwnHalt(path: string): void {
    (this.cache.halted ??= new Set()).add(path);
  }

  isOwnHalt(path: string): boolean {
    return this.cache.halted?.has(path) ?? false;
  }

  askForFloor(ids: number): void {
    this.extras.wantsFloor = ids;
  }

  /** The commit's events begin with those that were sent live. It conflicts if they can no longer have their ids. */
  leaveFloor({ lastId }: Floor, onLost: () => void): void {
    this.extras.leavesFloor = lastId;
    this.onLostFloor = onLost;
  }

  enqueue(
    header: RunHeader,
    { pool, id, lane }: JobAddress,
    kind: string,
    { path, epoch, attempts }: Pick<JobData, 'path' | 'epoch' | 'attempts'>,
  ): void {
    const data = { run: this.cache.key, lane, path, epoch, attempts };
    this.draft.jobs.push({ pool, id, kind, data, stored: storedJobData(header, data) });
  }

  /** Takes a job out of its queue, and stops the worker that has it. */
  dropJob(job: JobAddress): void {
    (this.extras.drops ??= []).push(job);
    this.command('SPUBLISH', ABORT_CHANNEL, job.id);
  }

  hasDropped({ id }: JobAddress): boolean {
    return this.draft.extras?.drops?.some((job) => job.id === id) ?? false;
  }

  abortJobs(epoch: number): void {
    this.command('SPUBLISH', ABORT_CHANNEL, jobId(this.address.id, epoch));
  }

  setTimer(kind: Timer['kind'], at: number, subject = ''): void {
    const { tenant, id } = this.address;
    this.addMember(timerKey({ kind }), timerMember({ kind, tenant, id, subject }), Math.ceil(at));
  }

  clearTimer(kind: Timer['kind'], subject = ''): void {
    const { tenant, id } = this.address;
    this.removeMember(timerKey({ kind }), timerMember({ kind, tenant, id, subject }));
  }

  list(header: RunHeader): void {
    const { tenant, id, traceId, isHidden } = header;
    if (traceId !== id) this.command('SADD', keys.trace(tenant, traceId), id);
    if (header.user !== undefined) this.addMember(keys.userRuns(tenant), userEntry(header));
    if (isHidden) return;
    this.addMember(keys.allRuns(tenant), listEntry(header));
    this.addMember(keys.unsuccessfulRuns(tenant), listEntry(header));
  }

  listAsSucceeded(header: RunHeader): void {
    this.removeMember(keys.unsuccessfulRuns(header.tenant), listEntry(header));
  }

  listAsScored(header: RunHeader): void {
    if (!header.isHidden) this.addMember(keys.scoredRuns(header.tenant), listEntry(header));
  }

  listApproval(path: string): void {
    this.addMember(keys.approvals(this.address.tenant), approvalEntry(this.address.id, path));
  }

  unlistApproval(path: string): void {
    this.removeMember(keys.approvals(this.address.tenant), approvalEntry(this.address.id, path));
  }

  /** Gives the way to add to a day's usage. */
  usageOn(day: string): (name: string, amount: number) => void {
    const key = keys.usage(this.address.tenant, day);
    return (name, amount) => this.count(key, name, amount);
  }

  countUsageDay(day: string): void {
    this.count(keys.usageDays(this.address.tenant), day, 1);
  }

  countFigure(app: string, name: string, amount: number): void {
    this.count(keys.appFigures(this.address.tenant, app), name, amount);
  }

  /** Adds the run's whole cost, which only the commit script knows, to two of an app's figures. */
  countCost(app: string, names: { usd: string; unpriced: string }, weight: number): void {
    const key = keys.appFigures(this.address.tenant, app);
    this.extras.countsCost = { key, ...names, weight: weight + (this.extras.countsCost?.weight ?? 0) };
  }

  /** The ids of a conversation's runs that have not ended, in turn. The commit relies on it. */
  async conversationQueue(header: RunHeader): Promise<string[]> {
    return parseJson((await this.readGuarded(keys.conversation(conversationId(header)), 'queue')) || '[]') as string[];
  }

  setConversationQueue(header: RunHeader, queue: string[]): void {
    const key = keys.conversation(conversationId(header));
    if (queue.length > 0) this.command('HSET', key, 'queue', stringifyJson(queue));
    else {
      this.command('DEL', key);
      this.command('HINCRBY', IDLINGS_KEY, idlingField(conversationId(header)), 1);
    }
  }

  /** An empty queue looks the same after another run has come and gone, whose turn this commit would not have seen. */
  async relyOnNoNewTurn(header: RunHeader): Promise<void> {
    await this.readGuarded(IDLINGS_KEY, idlingField(conversationId(header)));
  }

  /** Its timer moves it to the history. */
  async addTurn(header: RunHeader, turn: NewTurn): Promise<void> {
    const id = conversationId(header);
    this.command('RPUSH', keys.newTurns(id), ...(await this.encode([turn])));
    this.setTimer('turn', this.now, id);
  }

  wakeRun(id: string): void {
    const timer: Timer = { kind: 'wake', tenant: this.address.tenant, id, subject: '' };
    this.addMember(timerKey(timer), timerMember(timer), this.now);
  }

  /** Whether a field that has been read holds something else by now. */
  async hasChanged(name: string): Promise<boolean> {
    const [now] = await this.cache.backend.read(this.cache.key, [name]);
    return now !== this.cache.stored(name);
  }

  /** Puts back what an archived run's summary lacks. */
  unarchive(header: RunHeader, fields: Field[], entries: Entry[]): void {
    for (const [name, stored] of fields) {
      this.command('HSETNX', keys.run(header), name, stored);
      this.grow(memoryOf(name, stored));
    }
    for (const [lastId, lines] of entries) {
      this.command('XADD', keys.events(header), `${lastId}-0`, 'e', lines);
      this.grow(lines.length);
    }
    this.write(field.archived, undefined);
    this.list(header);
  }

  /** Leaves nothing of the run in Redis. One that had been `restored` leaves a note for a while; see restore-summary.lua. */
  remove(header: RunHeader, innerLedgers: string[], restored: { commits: number } | undefined): void {
    for (const path of ['', ...innerLedgers]) this.command('UNLINK', keys.runLedger(header, path));
    this.command('UNLINK', keys.events(header));
    this.removeMember(keys.allRuns(header.tenant), listEntry(header));
    this.removeMember(keys.unsuccessfulRuns(header.tenant), listEntry(header));
    this.removeMember(keys.scoredRuns(header.tenant), listEntry(header));
    if (header.user !== undefined) this.removeMember(keys.userRuns(header.tenant), userEntry(header));
    if (header.traceId !== header.id) this.command('SREM', keys.trace(header.tenant, header.traceId), header.id);
    if (restored) this.command('SET', keys.departure(header), restored.commits, 'EX', DEPARTURE_SECONDS);
    this.extras.removes = true;
  }
}
