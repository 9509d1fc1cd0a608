import type { Gearbox } from '@gearbox/sdk';
import { connect, RESTART_MS } from './connection';

/** A run that was accepted goes on without us, so we wait out a restart of the API, and name the run if we lose it. */
export async function stayWithRun<Result>(
  id: string,
  follow: (runs: Gearbox['runs']) => Promise<Result>,
): Promise<Result> {
  try {
    return await follow(connect(RESTART_MS).runs);
  } catch (error) {
    console.error(`Lost sight of the run ${id}, which may still be under way.`);
    throw error;
  }
}
