import { printable } from './output';

const WIDTH = 30;

/** A bar on the last line of the terminal. Where stderr is no terminal, only the lines printed through it appear. */
export class ProgressBar {
  private finished = 0;
  private readonly shares = new Map<string, number>();

  constructor(private readonly total: number) {}

  /** `share` of the item is done, from 0 to 1. */
  advance(item: string, share: number): void {
    this.shares.set(item, share);
    this.draw();
  }

  finish(item: string): void {
    this.shares.delete(item);
    this.finished++;
    this.draw();
  }

  print(line: string): void {
    this.clear();
    console.error(printable(line));
    this.draw();
  }

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }

  private draw(): void {
    if (!process.stderr.isTTY) return;
    const done = [...this.shares.values()].reduce((sum, share) => sum + share, this.finished);
    const bar = '#'.repeat(Math.round((done / this.total) * WIDTH)).padEnd(WIDTH, '-');
    process.stderr.write(`\r[${bar}] ${this.finished}/${this.total} files\x1b[K`);
  }
}
