import { decodeUnicode } from '@gearbox/contracts/charsets';
import { type Gearbox, type Json, parseJson, type Run, type StartRun } from '@gearbox/sdk';
import { InvalidArgumentError } from 'commander';
import { readFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { connect } from '../connection';
import { EXIT, formatUsage, type OutputOptions, printable, printJson, printValue, warn } from '../output';
import { stayWithRun } from '../stay-with-run';
import { StepDisplay } from '../step-display';
import { formatCitations } from './ask';

export interface RunOptions extends OutputOptions {
  input?: string;
  attach?: string[];
  conversation?: string;
  appVersion?: number;
  wait?: boolean;
}

async function readStdin(): Promise<string> {
  try {
    return decodeUnicode(await buffer(process.stdin)).trim();
  } catch (error) {
    throw new InvalidArgumentError(`stdin: ${(error as Error).message}`);
  }
}

/** Text that opens like a JSON object or list must be one. Any other is a string. */
export async function inputOf(given: string | undefined): Promise<Json | undefined> {
  const text = given === '-' ? await readStdin() : given;
  if (text === undefined || !/^\s*[[{]/.test(text)) return text;
  try {
    return parseJson(text) as Json;
  } catch (error) {
    throw new InvalidArgumentError(`The input starts like JSON, but is not: ${(error as Error).message}`);
  }
}

async function follow(client: Gearbox, request: StartRun, { wait, json }: RunOptions): Promise<Run> {
  const display = json ? undefined : new StepDisplay();
  const starting = client.runs.start(request);
  process.once('SIGINT', () => {
    display?.clear();
    void starting
      .then(({ id }) => client.runs.cancel(id))
      .catch(() => {})
      .then(() => process.exit(130));
  });
  const { id } = await starting;
  return stayWithRun(id, async (runs) => {
    for await (const event of runs.events(id)) {
      display?.show(event);
      if (event.event === 'run.waiting' && !wait) break;
    }
    display?.clear();
    return runs.get(id);
  });
}

export async function run(app: string, text: string | undefined, options: RunOptions): Promise<void> {
  const gearbox = connect();
  const upload = async (path: string): Promise<string> =>
    (await gearbox.files.upload(await readFile(path), { name: basename(path) })).id;
  const request = {
    app,
    input: await inputOf(text ?? options.input),
    attachments: options.attach && (await Promise.all(options.attach.map(upload))),
    conversation: options.conversation,
    version: options.appVersion,
  };
  const result = await follow(gearbox, request, options);
  const { id, status, output, error, usage, citations, warnings } = result;
  process.exitCode =
    status === 'succeeded' ? 0 : status === 'failed' || status === 'cancelled' ? EXIT.failed : EXIT.waiting;
  if (options.json) return printJson(result);
  if (status === 'succeeded') printValue(output);
  if (citations.length > 0) console.error(formatCitations(citations));
  for (const warning of warnings ?? []) warn(warning);
  if (error) console.error(printable(`${error.code}: ${error.message}`));
  console.error(
    `Run ${id}: ${status === 'waiting' ? 'waiting for an approval or a signal' : status}, ${formatUsage(usage)}.`,
  );
}
