import { field } from '../store/records';
import { distinctRestrictions } from '../store/restrictions';
import type { Transaction } from '../store/transaction';

/** Adds to the groups of each restricted document that the run's contents may derive from. */
export async function restrictRun(tx: Transaction, more: string[][]): Promise<void> {
  if (more.length === 0) return;
  const before = (await tx.guess<string[][]>(field.restrictions)) ?? [];
  tx.write(field.restrictions, distinctRestrictions([...before, ...more]));
}
