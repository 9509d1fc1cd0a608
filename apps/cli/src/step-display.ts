import { type RunError, type RunEvent, RunProgress } from '@gearbox/sdk';
import { isDeepStrictEqual } from 'node:util';
import { formatDuration, printable } from './output';

const MARKS: Record<string, string> = { succeeded: '✓', failed: '✗', skipped: '-', cancelled: '-' };
const MOST_LIVE_LINES = 8;

/** On stderr: a line for each node that has ended and, on a terminal, live lines for those at work. */
export class StepDisplay {
  private readonly progress = new RunProgress();
  private readonly startedAt = new Map<string, number>();
  private liveLines = 0;
  private lastError: RunError | undefined;

  show(event: RunEvent): void {
    this.progress.apply(event);
    this.clear();
    if (event.event === 'step.started')
      this.startedAt.set(event.data.node, this.startedAt.get(event.data.node) ?? Date.now());
    if (event.event === 'step.finished') {
      const { node, status, error } = event.data;
      const since = this.startedAt.get(node);
      this.startedAt.delete(node);
      const took = since ? ` in ${formatDuration(Date.now() - since)}` : '';
      // A failure is announced again by each node around it, until one of them carries on.
      const cause = error && !isDeepStrictEqual(error, this.lastError) ? `: ${error.message}` : '';
      this.lastError = error;
      // A long loop would otherwise bury the rest.
      if (!node.includes('/') || cause) console.error(printable(`${MARKS[status]} ${node} ${status}${took}${cause}`));
    }
    if (event.event !== 'run.finished') this.draw();
  }

  clear(): void {
    if (this.liveLines > 0) process.stderr.write(`\x1b[${this.liveLines}F\x1b[J`);
    this.liveLines = 0;
  }

  private draw(): void {
    if (!process.stderr.isTTY) return;
    const lines = [...this.startedAt.keys()].slice(0, MOST_LIVE_LINES).map((name) => {
      const { text = '', progress } = this.progress.nodes.get(name) ?? {};
      return printable(
        `… ${name} ${progress ? `${progress.done}/${progress.total ?? '?'}` : text.slice(-60).replace(/\s+/g, ' ')}`,
      );
    });
    // With wrapping off, each is one row whatever its characters' widths.
    if (lines.length > 0) process.stderr.write(`\x1b[?7l${lines.join('\n')}\n\x1b[?7h`);
    this.liveLines = lines.length;
  }
}
