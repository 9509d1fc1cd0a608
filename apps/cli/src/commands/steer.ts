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

interface RetryOptions extends OutputOptions {
  node?: string;
  output?: string;
  usd?: number;
  tokens?: number;
  timeoutSeconds?: number;
  maxSteps?: number;
}

export async function retry(id: string, options: RetryOptions): Promise<void> {
  const { node, usd, tokens, timeoutSeconds: timeout_seconds, maxSteps: max_steps } = options;
  const budget = usd || tokens ? { usd, tokens } : undefined;
  const output = await outputOf(options.output);
  show(await connect().runs.retry(id, { node, output, budget, timeout_seconds, max_steps }), options);
}
