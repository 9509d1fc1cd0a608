import { GearboxError, type Json, parseJson } from '@gearbox/contracts';
import type { Flow } from '@gearbox/graph';

/** What is wrong with an answer, in words that its model can act on. */
export const answerFault = (message: string): GearboxError => new GearboxError('model_failed', message);

/**
 * The JSON that a model answered with. Models without a JSON mode like to put a code fence around it. With `amidWords`
 * it may be a list within prose, which is too loose where a citation mark such as [1] could pass for the answer.
 */
export function jsonIn(answer: string, { amidWords = false } = {}): { text: string; value: Json } {
  const guesses = [answer, /^```\w*\r?\n(.*)```$/s.exec(answer.trim())?.[1]?.trim()];
  if (amidWords)
    guesses.push(
      /```(?:json)?\n(.*?)```/s.exec(answer)?.[1],
      answer.slice(answer.indexOf('['), answer.lastIndexOf(']') + 1),
    );
  for (const text of guesses.filter((guess) => guess !== undefined)) {
    try {
      return { text, value: parseJson(text) as Json };
    } catch {
      // The next guess may do.
    }
  }
  throw answerFault('it is not JSON');
}

interface CheckedQuestion<Answer, Result> {
  /** The name of the child that `askAgain` runs. */
  repair: string;
  ask(): Promise<Answer>;
  /** Throws a `GearboxError` that says why the answer cannot be used. */
  read(answer: Answer): Result;
  askAgain(name: string, answer: Answer, fault: string): Promise<Answer>;
  giveUp(fault: string): Result;
}

/** Asks a model, and allows it one turn to mend an answer that cannot be used. */
export async function askWithRepair<Answer, Result>(
  flow: Flow<unknown>,
  question: CheckedQuestion<Answer, Result>,
): Promise<Result> {
  function check(answer: Answer): { result?: Result; fault?: string } {
    try {
      return { result: question.read(answer) };
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      return { fault: error.message.replace(/\.$/, '') };
    }
  }
  const answer = await question.ask();
  const first = check(answer);
  // A repair that has begun is followed, even if the check would pass by now.
  const fault = flow.pin(question.repair, first.fault);
  if (fault === undefined) return first.result as Result;
  const second = check(await question.askAgain(question.repair, answer, fault));
  return second.fault === undefined ? (second.result as Result) : question.giveUp(second.fault);
}
