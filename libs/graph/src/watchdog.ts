import { GearboxError } from '@gearbox/contracts';
import { createContext, Script } from 'node:vm';

const LIMIT_MS = 1000;
const callWork = new Script('work()');
let context: { work?: () => unknown } | undefined;

/** Runs work whose cost its author controls, such as a regular expression, so that it cannot hold a process for long. */
export function withinTimeLimit<Result>(what: string, work: () => Result): Result {
  context ??= createContext({});
  context.work = work;
  try {
    return callWork.runInContext(context, { timeout: LIMIT_MS }) as Result;
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error;
    throw new GearboxError('limit_exceeded', `${what} took more than ${LIMIT_MS} ms.`);
  } finally {
    context.work = undefined;
  }
}
