import { fairShare } from '@gearbox/contracts';

/** Parts of `maxmemory`. A workspace that is over its share of one meets what it names. */
const LEVELS = {
  /** Its values go to the blob store. */
  spill: 0.6,
  /** Its new runs are refused, and its steps wait. */
  hold: 0.7,
  /** Its runs fail when they need another step. */
  fail: 0.85,
};
export type Level = keyof typeof LEVELS;

const ARCHIVE_EARLY_AT = 0.5;
/** No workspace may start a run. What is left lets accepted runs end. */
const FULL_AT = 0.9;

/** Divides Redis's memory among the workspaces. One that is alone may have all of it, and large ones make way for small. */
export class MemoryShares {
  /** The part of `maxmemory` that is in use; 0 without one. */
  usedRatio = 0;
  private most = 0;
  /** What no workspace's runs account for. */
  private overhead = 0;
  private held = new Map<string, number>();
  private readonly shares = new Map<string, number>();

  get isShort(): boolean {
    return this.usedRatio >= ARCHIVE_EARLY_AT;
  }

  get isFull(): boolean {
    return this.usedRatio >= FULL_AT;
  }

  get workspacesOnHold(): number {
    return [...this.held.keys()].filter((workspace) => this.isOver(workspace, 'hold')).length;
  }

  update(used: number, most: number, counted: Record<string, string>): void {
    const total = Object.values(counted).reduce((sum, bytes) => sum + Number(bytes), 0);
    // The counts are estimates, and Redis knows the sum.
    const scale = Math.min(1, used / total);
    this.held = new Map(Object.entries(counted).map(([workspace, bytes]) => [workspace, Number(bytes) * scale]));
    this.overhead = Math.max(0, used - total);
    this.most = most;
    this.usedRatio = most > 0 ? used / most : 0;
    this.shares.clear();
  }

  /** Counts what this process is about to store, as a great deal can be written between two updates. */
  add(workspace: string, bytes: number): void {
    if (this.most > 0) this.held.set(workspace, (this.held.get(workspace) ?? 0) + bytes);
  }

  isOver(workspace: string, level: Level): boolean {
    if (this.most === 0) return false;
    const name = `${level} ${workspace}`;
    let share = this.shares.get(name);
    if (share === undefined) {
      const others = [...this.held].flatMap(([other, bytes]) => (other === workspace ? [] : bytes));
      this.shares.set(name, (share = fairShare([...others, Infinity], this.most * LEVELS[level] - this.overhead)));
    }
    return (this.held.get(workspace) ?? 0) > share;
  }
}
