import { everyItem, type Json, type JsonObject, parseJson, type Run } from '@gearbox/sdk';
import { InvalidArgumentError } from 'commander';
import { connect } from '../connection';
import { type OutputOptions, printable, printJson } from '../output';
import { inputOf } from './run';

const show = (run: Run, { json }: OutputOptions): void =>
  json ? printJson(run) : console.log(`Run ${run.id}: ${run.status}.`);

async function onlyApprovalOf(id: string): Promise<string> {
  const { runs } = connect();
  const pending = await everyItem((page) => runs.approvals(page));
  const nodes = pending.filter(({ run_id }) => run_id === id).map(({ node }) => node);
  if (nodes.length === 1) return nodes[0] as string;
  throw new InvalidArgumentError(
    nodes.length === 0
      ? `The run ${id} waits for no approval that this key can see.`
      : `The run waits for several approvals. Name one of: ${nodes.join(', ')}.`,
  );
}

export async function decide(
  approved: boolean,
  id: string,
  given: string | undefined,
  options: OutputOptions & { comment?: string; arguments?: string },
): Promise<void> {
  const node = given ?? (await onlyApprovalOf(id));
  const edited = (await inputOf(options.arguments)) as JsonObject | undefined;
  const decision = await connect().runs.decide(id, node, { approved, comment: options.comment, arguments: edited });
  if (options.json) return printJson(decision);
  console.log(printable(`${approved ? 'Approved' : 'Rejected'} ${node}.`));
}

export async function signal(
  id: string,
  name: string,
  body: string | undefined,
  { json, idempotencyKey }: OutputOptions & { idempotencyKey?: string },
): Promise<void> {
  await connect().runs.signal(id, name, await inputOf(body), { idempotencyKey });
  if (json) return printJson({});
  console.log(printable(`Sent ${name}.`));
}

export async function cancel(id: string, options: OutputOptions): Promise<void> {
  show(await connect().runs.cancel(id), options);
}

/** Unlike a run's input, a node's output is often a number, true or false. */
async function outputOf(given: string | undefined): Promise<Json | undefined> {
  const value = await inputOf(given);
  try {
    return typeof value === 'string' ? (parseJson(value) as Json) : value;
  } catch {
    return value;
  }
}

export async function retry(id: string, options: OutputOptions & { node?: string; output?: string }): Promise<void> {
  show(await connect().runs.retry(id, { node: options.node, output: await outputOf(options.output) }), options);
}
