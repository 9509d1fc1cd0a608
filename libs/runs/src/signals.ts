import { assertFitsSignal, callerSignal } from '@gearbox/composites';
import { GearboxError, type Json, parseOrRefuse, signalNameSchema, stringifyJson } from '@gearbox/contracts';
import type { WaitInput } from '@gearbox/graph';
import { randomHex } from '@gearbox/platform';
import type { Driver } from './engine/driver';
import type { Engine } from './engine/engine';
import { stateOf, taskAt } from './engine/tasks';
import { RunView } from './reading/run-view';
import { digest, type RunAddress } from './store/keys';
import { field } from './store/records';

export interface Signal {
  name: string;
  body: Json;
  idempotencyKey?: string;
}

/** Resolves once the signal is stored: with the wait that took it, or for the next one. */
export async function sendSignal(
  engine: Engine,
  run: RunAddress,
  { name, body, idempotencyKey }: Signal,
): Promise<void> {
  const signal = callerSignal(parseOrRefuse(signalNameSchema, name, "The signal's name"));
  // One without a key gets a receipt too, as a commit whose answer was lost is tried again.
  const receipt = field.receipt(digest(`${idempotencyKey ?? randomHex(32)} ${name}`));
  const fingerprint = digest(stringifyJson(body));

  async function deliver(driver: Driver): Promise<void> {
    const earlier = await driver.tx.read<string>(receipt);
    if (earlier === fingerprint) return;
    if (earlier) throw new GearboxError('conflict', 'This Idempotency-Key was used before with a different body.');
    const { end, waits } = await stateOf(driver);
    if (end) throw new GearboxError('conflict', `The run has ended: its status is "${end.status}".`);
    const wait = waits?.find((open) => open.signal === signal);
    const schema = wait && ((await taskAt(driver, wait.path)).input as WaitInput).schema;
    if (schema) await driver.services.checks.inTurn(driver.tx.workspace, () => assertFitsSignal(schema, body));
    driver.tx.write(receipt, fingerprint);
    await driver.signal(signal, body);
  }
  try {
    await engine.changeInOrder(run, deliver, { confirms: receipt });
  } catch (error) {
    if (!(error instanceof GearboxError && error.code === 'conflict')) throw error;
    // A run that has left Redis has its receipts in its archive.
    const [archived] = await (await RunView.read(engine.store, run)).load<string>([receipt]);
    if (archived !== fingerprint) throw error;
  }
}
