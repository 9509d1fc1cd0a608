import { definitionOf, isGraphTask } from '@gearbox/composites';
import { asText, type Citation, type Json } from '@gearbox/contracts';
import type { Outcome } from '@gearbox/graph';
import { answerSourcesOf, answerText } from '../answer-text';
import { field } from '../store/records';
import { citationsIn } from './citations';
import type { RunContext } from './run-context';
import { taskAt } from './tasks';

const numbersOf = (citations: Citation[]): string => citations.map(({ n }) => n).join();

export async function textForUser(run: RunContext, output: Json): Promise<string> {
  const root = await taskAt(run, '');
  if (!isGraphTask(root)) return asText(output);
  const sources = answerSourcesOf(definitionOf(root.input, run.snapshot), run.snapshot);
  return answerText(sources, output, (paths) => run.tx.load<Outcome | undefined>(paths.map(field.outcome)));
}

/** The output may gather nodes that cite passages for staff, or leave the answer out. Nothing if both cite the same. */
export async function citationsForUser(
  run: RunContext,
  output: Json,
  ofOutput: Citation[] = [],
): Promise<Citation[] | undefined> {
  if (run.tx.guessNumber(field.passageCount()) === 0) return undefined;
  const text = await textForUser(run, output);
  if (text === output) return undefined;
  const cited = (await citationsIn(run.tx, text)) ?? [];
  return numbersOf(cited) === numbersOf(ofOutput) ? undefined : cited;
}
