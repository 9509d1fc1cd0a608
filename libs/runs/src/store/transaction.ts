import { workspaceOf } from '@gearbox/catalog';
import type { RunEventData, RunEventName } from '@gearbox/contracts';
import type { RedisCommand } from '@gearbox/platform';
import type { FieldCache } from './field-cache';
import type { RunAddress } from './keys';
import { type JsonText, sizeOfStored } from './large-values';
import type { Commit, CommitExtras, Conflict, Floor, Stored } from './protocol';
import { ATTEMPT_PREFIX, spendingOf } from './records';

const MOST_MERGED_COUNTS = 20;
/** What Redis needs for a field of a hash, beside its text. */
const FIELD_BYTES = 64;

export const memoryOf = (field: string, stored: Stored | undefined): number =>
  stored ? field.length + stored.length + FIELD_BYTES : 0;

/**
 * An optimistic change to one run. It reads from the cache, and commits only if the fields that it relied on still hold
 * what it read. Steps of one run therefore conflict only where they touch the same join or loop.
 */
export class Transaction {
  /** The commit as far as it is built. */
  protected readonly draft: Commit;
  readonly now = Date.now();
  readonly workspace: string;
  /** Set by a commit that asked for it and was given it. */
  floor: Floor | undefined;
  protected onLostFloor: (() => void) | undefined;
  private readonly writes = new Map<string, unknown>();
  private afterConflict: ((tx: Transaction) => void)[] | undefined;
  private relied: Map<string, Stored> | undefined;
  private readonly eventNames: RunEventName[] = [];
  private readonly eventData: unknown[] = [];
  private readonly followUps: (() => void)[] = [];

  constructor(
    protected readonly cache: FieldCache,
    readonly address: RunAddress,
    epoch: number | undefined,
  ) {
    this.workspace = workspaceOf(address.tenant);
    this.draft = {
      run: cache.key,
      epoch,
      holds: [],
      jobs: [],
      sets: [],
      lines: '',
      events: 0,
      bytes: 0,
      workspace: this.workspace,
      steps: 0,
      maxSteps: undefined,
      spending: spendingOf([]),
      counts: [],
      members: [],
      extras: undefined,
    };
  }

  protected get extras(): CommitExtras {
    return (this.draft.extras ??= {});
  }

  /** A field that is written once, if it is at hand. */
  known<Value>(field: string): Value | undefined {
    return (this.writes.get(field) ?? (this.writes.has(field) ? undefined : this.cache.parsed(field))) as
      Value | undefined;
  }

  /** Fields that are written once. The commit relies on the absence of any that comes back undefined. */
  load<Value>(fields: string[]): Promise<Value[]> {
    const values = fields.map((field) => this.known(field));
    return values.includes(undefined) ? this.loadMissing(fields) : Promise.resolve(values as Value[]);
  }

  loadOne<Value>(field: string): Promise<Value> {
    if (this.writes.has(field)) return Promise.resolve(this.writes.get(field) as Value);
    if (this.cache.stored(field)) return Promise.resolve(this.cache.value(field) as Value);
    return this.loadMissing<Value>([field]).then(([value]) => value as Value);
  }

  /** A field that changes. */
  async read<Value>(field: string): Promise<Value | undefined> {
    if (!this.writes.has(field) && this.cache.stored(field) === undefined) await this.cache.fetch([field]);
    return this.guess(field);
  }

  /** Reads in one round trip what the commit is likely to need. It relies on none of them yet. */
  async prefetch(fields: Iterable<string>): Promise<void> {
    const unknown = [...fields].filter((field) => this.cache.stored(field) === undefined);
    if (unknown.length > 0) await this.cache.fetch(unknown);
  }

  /** Like `read`, for a field that is usually absent: it costs no round trip, and a wrong guess is only a conflict. */
  guess<Value>(field: string): Value | undefined | Promise<Value> {
    if (this.writes.has(field)) return this.writes.get(field) as Value | undefined;
    if (!this.relied?.has(field)) this.relyOn(field, this.cache.stored(field) ?? false);
    return this.cache.value(field) as Value | undefined;
  }

  /** A number is never a blob, so it is at hand. Absent, it is 0. */
  guessNumber(field: string): number {
    return (this.guess(field) as number | undefined) ?? 0;
  }

  /** Adds to a number that is guessed, and gives the sum. */
  add(field: string, amount: number): number {
    const sum = this.guessNumber(field) + amount;
    this.write(field, sum);
    return sum;
  }

  /** True for the one commit that first sets this mark. */
  markOnce(field: string): boolean {
    if (this.writes.has(field) || this.cache.stored(field)) return false;
    this.relyOn(field, false);
    this.write(field, 1);
    return true;
  }

  hasWritten(field: string): boolean {
    return this.writes.get(field) !== undefined;
  }

  /** Undefined deletes. */
  write(field: string, value: unknown): void {
    this.writes.set(field, value);
  }

  /** What `work` writes gets a commit of its own, if a field that this one relied on has changed. */
  onConflict(work: (tx: Transaction) => void): void {
    (this.afterConflict ??= []).push(work);
  }

  emit<Name extends RunEventName>(
    name: Name,
    data: Name extends 'run.finished' ? null : RunEventData[Name] | JsonText,
  ): void {
    this.eventNames.push(name);
    this.eventData.push(data);
  }

  afterCommit(followUp: () => void): void {
    this.followUps.push(followUp);
  }

  /** Large values are in the blob store, synced, before Redis hears of them. */
  async commit(): Promise<true | Conflict> {
    const { draft, cache } = this;
    const values: unknown[] = [];
    for (const value of this.writes.values()) values.push(value ?? null);
    for (const data of this.eventData) values.push(data);
    const encoding = this.encode(values);
    const stored = encoding instanceof Promise ? await encoding : encoding;
    this.completeDraft(stored);

    const verdict = await cache.backend.commit(draft);
    if (verdict === true || 'lastId' in verdict) {
      if (verdict !== true) this.floor = verdict;
      this.updateCache(stored);
      for (const followUp of this.followUps) followUp();
      return true;
    }
    if (verdict.hasLostFloor) this.onLostFloor?.();
    else if (verdict.values)
      verdict.values.forEach((held, index) => cache.set(this.extras.fields?.[index] as string, held));
    else if (verdict.steps !== undefined) cache.steps = verdict.steps;
    else if (verdict.isStale && this.relied) cache.clear();
    if (verdict.values && this.afterConflict) {
      const next = new Transaction(cache, this.address, draft.epoch);
      for (const work of this.afterConflict) work(next);
      if (next.writes.size > 0) await next.commit();
    }
    return verdict;
  }

  /** Reads a field of another hash, and commits only if it stays the same. */
  protected async readGuarded(key: string, field: string): Promise<Stored> {
    const [value = false] = await this.cache.backend.read(key, [field]);
    this.guard(key, field, value);
    return value;
  }

  protected guard(key: string, field: string, value: Stored): void {
    (this.extras.guards ??= []).push([key, field, value]);
  }

  protected command(...command: RedisCommand): void {
    (this.extras.commands ??= []).push(command.map(String) as RedisCommand);
  }

  protected addMember(key: string, member: string, score = 0): void {
    this.draft.members.push([key, String(score), member]);
  }

  protected removeMember(key: string, member: string): void {
    this.draft.members.push([key, false, member]);
  }

  /** Adds a whole number to a field of another hash. */
  protected count(key: string, name: string, amount: number): void {
    if (amount === 0) return;
    const { counts } = this.draft;
    // Steps that end together count the same things.
    const same = counts.length < MOST_MERGED_COUNTS && counts.find((other) => other.name === name && other.key === key);
    if (same) same.amount += amount;
    else counts.push({ key, name, amount });
  }

  /** Counts memory of Redis against the run and its workspace. */
  protected grow(bytes: number): void {
    this.draft.bytes += bytes;
  }

  protected encode(values: unknown[]): string[] | Promise<string[]> {
    return this.cache.values.encode({ id: this.address.id, workspace: this.workspace }, values);
  }

  private relyOn(field: string, stored: Stored): void {
    (this.relied ??= new Map()).set(field, stored);
  }

  private async loadMissing<Value>(fields: string[]): Promise<Value[]> {
    const unwritten = fields.filter((field) => !this.writes.has(field));
    const loaded = await this.cache.load<Value>(unwritten);
    let next = 0;
    return fields.map((field) => {
      if (field !== unwritten[next]) return this.writes.get(field) as Value;
      const value = loaded[next++] as Value;
      if (value === undefined) this.relyOn(field, false);
      return value;
    });
  }

  /** @param stored the writes in their order, and then the events */
  private completeDraft(stored: string[]): void {
    const { draft, cache, relied, eventNames } = this;
    let index = 0;
    for (const [field, value] of this.writes) {
      const text = stored[index++] as string;
      if (value === undefined) (this.extras.deletes ??= []).push(field);
      else draft.sets.push(field, text);
      draft.bytes += memoryOf(field, value !== undefined && text) - memoryOf(field, cache.stored(field));
    }
    for (const name of eventNames) draft.lines += `${draft.events++ > 0 ? '\n' : ''}${name} ${stored[index++]}`;
    draft.bytes += draft.lines.length;
    if (!relied) return;
    this.extras.fields = [...relied.keys()];
    this.extras.values = [...relied.values()];
  }

  /** No commit reads an attempt's record. */
  private updateCache(stored: string[]): void {
    let index = 0;
    for (const [field, value] of this.writes) {
      const text = stored[index++] as string;
      if (value === undefined) this.cache.set(field, false);
      else if (!field.startsWith(ATTEMPT_PREFIX)) this.cache.set(field, text, value, sizeOfStored(text));
    }
    this.cache.steps += this.draft.steps;
  }
}
