import { percentile } from '../support/measure';
import type { Sample } from './sample';

export interface Result {
  workload: string;
  system: string;
  turns: Sample[];
}

interface Column {
  title: string;
  figure: keyof Sample;
  digits: number;
  /** A column without one gets no ratio. */
  better?: 'more' | 'less';
}

const COLUMNS: Column[] = [
  { title: 'Runs a second', figure: 'runsASecond', digits: 0, better: 'more' },
  { title: 'CPU ms a run', figure: 'cpuMs', digits: 2, better: 'less' },
  { title: "The database's part", figure: 'databaseCpuMs', digits: 2 },
  { title: 'p50, ms', figure: 'p50Ms', digits: 1, better: 'less' },
  { title: 'PSS, MB', figure: 'pssMegabytes', digits: 0, better: 'less' },
];

const printRow = (...cells: string[]): void => console.log(`| ${cells.join(' | ')} |`);

function median({ turns }: Result, { figure, digits }: Column): string {
  const figures = turns.map((turn) => turn[figure]);
  return percentile(figures, 0.5).toFixed(digits);
}

/** Each turn is set against the peer's turn beside it. */
function lead(gearbox: Result, peer: Result, { figure, better }: Column): string {
  if (!better) return '';
  const [above, below] = better === 'more' ? [gearbox, peer] : [peer, gearbox];
  const ratios = above.turns.map((turn, index) => turn[figure] / below.turns[index]![figure]);
  const [low, middle, high] = [0.25, 0.5, 0.75].map((share) => percentile(ratios, share).toFixed(2));
  return `${middle}× (${low} to ${high})`;
}

/** @param workloads the results of each, with Gearbox's first */
export function printReport(workloads: Result[][]): void {
  const titles = ['Workload', 'System', ...COLUMNS.map(({ title }) => title)];
  printRow(...titles);
  printRow(...titles.map(() => '---'));
  for (const results of workloads) {
    for (const result of results)
      printRow(result.workload, result.system, ...COLUMNS.map((column) => median(result, column)));
    const [gearbox, ...peers] = results;
    for (const peer of peers)
      printRow(
        peer.workload,
        `Gearbox's lead over ${peer.system}`,
        ...COLUMNS.map((column) => lead(gearbox!, peer, column)),
      );
  }
  console.log(
    "\nMedians of the turns. A lead above 1× is in Gearbox's favour, and half of the turns lie in its range.",
  );
}
