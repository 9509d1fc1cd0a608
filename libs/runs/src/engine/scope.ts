import type { Json, Snapshot, StoredFile } from '@gearbox/contracts';
import {
  childPath,
  type Conversation,
  Meter,
  type Outcome,
  type Rehearsed,
  type RunFacts,
  type Scope,
  type ToolGuard,
} from '@gearbox/graph';
import { loadNotes } from '../store/notes';
import { field, nodeOf, type TaskRecord } from '../store/records';
import type { Transaction } from '../store/transaction';
import { conversationOf } from './conversation';
import { rehearsedAt, rehearsedConversation } from './rehearsal';
import type { RunContext } from './run-context';
import { taskAt } from './tasks';
import { noteWarnings } from './warnings';

export class CompositeScope implements Scope {
  readonly snapshot: Snapshot;
  readonly meter = new Meter();
  private readonly tx: Transaction;

  constructor(
    private readonly context: RunContext,
    readonly path: string,
    private readonly task: TaskRecord,
  ) {
    this.snapshot = context.snapshot;
    this.tx = context.tx;
  }

  get conversation(): Conversation | undefined {
    const { rehearsal } = this.task;
    return rehearsal ? rehearsedConversation(this.tx, rehearsal) : conversationOf(this.context);
  }

  get epoch(): number {
    return this.context.epoch;
  }

  get attachments(): readonly StoredFile[] {
    return this.context.header.attachments ?? [];
  }

  get run(): RunFacts {
    const { header, services } = this.context;
    const { id, createdAt: startedAt, user = this.task.rehearsal?.user } = header;
    return { id, startedAt, user, signalUrl: (name) => services.signalUrls.of(header, name) };
  }

  get guards(): readonly ToolGuard[] {
    return this.task.guards ?? [];
  }

  private get node(): string {
    return nodeOf(this.path, this.task);
  }

  state(): Promise<unknown> {
    return this.tx.read(field.compositeState(this.path));
  }

  runInput(): Promise<Json> {
    return this.tx.loadOne(field.input);
  }

  replaysRetry(child: string): boolean {
    return this.context.header.replay?.retried?.includes(childPath(this.path, child)) ?? false;
  }

  async inputOf<Input>(path: string): Promise<Input> {
    return (await taskAt(this.context, path)).input as Input;
  }

  outcomes(paths: string[]): Promise<Outcome[]> {
    return this.tx.load(paths.map(field.outcome));
  }

  rehearsed(path: string): Promise<Rehearsed> {
    return rehearsedAt(this.tx, path);
  }

  countUp(name: string): number {
    return this.tx.add(field.counter(this.path, name), 1);
  }

  keep(note: string, value: unknown): void {
    this.tx.write(field.note(note), value);
  }

  load(notes: string[]): Promise<unknown[]> {
    return loadNotes(notes, this.context.header, (fields) => this.tx.load(fields), this.context.services.conversations);
  }

  warn(message: string): Promise<void> {
    return noteWarnings(this.tx, this.node, { warnings: [message] });
  }

  think(text: string, path = this.node): void {
    this.tx.emit('step.thinking', { node: path, text: `${text}\n` });
  }

  progress(done: number, total: number): void {
    this.tx.emit('step.progress', { node: this.path, done, total });
  }

  say(text: string): void {
    this.tx.emit('step.delta', { node: this.node, text, draft: this.task.isDraft || undefined });
  }

  unsay(): void {
    this.tx.emit('step.reset', { node: this.node });
  }
}
