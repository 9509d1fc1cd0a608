#!/usr/bin/env node
import { Command, CommanderError, InvalidArgumentError, Option } from 'commander';
import { createRequire } from 'node:module';
import { EXIT, printable } from './output';
import { appEntry, PACKAGE_ROOT } from './package-paths';

const load = createRequire(__filename);

// Each command loads its own code when it runs, so that none pays for another's start-up.
const program = new Command('gearbox')
  .description('Runs AI agent tasks as durable job graphs.')
  .version((load(`${PACKAGE_ROOT}/package.json`) as { version: string }).version)
  .addHelpText('after', '\nClients find the API by GEARBOX_URL and GEARBOX_KEY, or else a "gearbox up" in this folder.')
  .showHelpAfterError()
  .exitOverride();

/** The role takes this process over, so that signals reach it directly. */
const becomeApp = (app: string): void => void load(appEntry(app));

const clientCommand = (usage: string, description: string, parent: Command = program): Command =>
  parent.command(usage).description(description).option('--json', 'print the result as JSON');

function positiveNumber(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

const commaList = (text: string): string[] => text.split(',').map((item) => item.trim());

function day(text: string): string {
  if (!/^\d{4}-\d\d-\d\d$/.test(text) || Number.isNaN(Date.parse(text)))
    throw new InvalidArgumentError('Give a date such as 2027-01-31.');
  return text;
}

program
  .command('up')
  .description('run the API and all pools on this machine')
  .option('--sample', 'load the sample knowledge base and wiki, and stream one answer')
  .action(async (options) => (await import('./commands/up')).up(options));

program
  .command('api')
  .description('run the API alone')
  .action(() => becomeApp('api'));

program
  .command('worker')
  .description('run worker pools alone')
  .option('--pools <names>', 'some of llm,tool,ingest,retrieve (default: all)')
  .action(({ pools }: { pools?: string }) => {
    if (pools) process.env.GEARBOX_POOLS = pools;
    becomeApp('worker');
  });

program
  .command('wiki-mcp')
  .description('serve a Markdown wiki and a folder of skills over MCP')
  // The server reads its own options, and prints its own help.
  .helpOption(false)
  .allowUnknownOption()
  .allowExcessArguments()
  .action(() => {
    process.argv.splice(2, 1);
    becomeApp('wiki-mcp');
  });

program
  .command('backup <folder>')
  .description('copy all that "gearbox up" stores into a new folder, even while it serves')
  .action(async (folder: string) => (await import('./commands/backup')).backup(folder));

program
  .command('restore <folder>')
  .description('fill an empty data folder from a backup')
  .action(async (folder: string) => (await import('./commands/restore')).restore(folder));

program
  .command('move-redis')
  .description("copy a stopped deployment's Redis (REDIS_URL) into an empty one, single or a cluster")
  .requiredOption('--to <url>', 'the empty Redis, or any node of the empty cluster')
  .action(async ({ to }: { to: string }) => (await import('./commands/move-redis')).moveRedis(to));

clientCommand('apply <path>', 'save the definitions in a folder or a file, all or none')
  .option('--dry-run', 'show what would change')
  .option('--canary <percent>', "give each changed app's new version this share of its runs", positiveNumber)
  .addOption(new Option('--draft', "give each changed app's new version no traffic").conflicts('canary'))
  .action(async (path: string, options) => (await import('./commands/apply')).apply(path, options));

clientCommand('test <app>', "run an app's test sets; exits 1 below a gate, or without one if any case fails")
  .option('--draft <path>', 'first save the app in this file or folder as a draft, and test that')
  .addOption(new Option('--app-version <number>', 'test this version').argParser(positiveNumber).conflicts('draft'))
  .option('--against <version>', '"stable" or a number: compare with that version', (text) =>
    text === 'stable' ? text : positiveNumber(text),
  )
  .option('--set <name>', 'only this test set')
  .option('--budget-usd <amount>', 'the most that each set may cost', positiveNumber)
  .option('--junit <file>', 'write the results as JUnit XML')
  .action(async (app: string, options) => (await import('./commands/test')).test(app, options));

clientCommand('promote <app>', "make an app's canary, or else its draft, stable")
  .option('--app-version <number>', 'only if that is this version', positiveNumber)
  .action(async (app: string, options) => (await import('./commands/release')).release('promote', app, options));

clientCommand('rollback <app>', "end an app's canary, or else go back to the stable version before")
  .option('--app-version <number>', 'only if that takes this version out', positiveNumber)
  .action(async (app: string, options) => (await import('./commands/release')).release('rollback', app, options));

clientCommand('export', 'write the catalog as a folder of YAML that "apply" reads')
  .argument('[folder]', 'where to write', 'gearbox-export')
  .action(async (folder: string, options) => (await import('./commands/export')).exportCatalog(folder, options));

clientCommand(
  'ingest <knowledge-base> <path>',
  'add a file, or the documents in a folder, skipping what has not changed',
)
  .option('--groups <names>', 'show them only to keys in one of these groups, separated by commas')
  .option('--base-url <url>', 'link each document to this URL followed by its path')
  .option('--metadata <json>', 'give each document this metadata')
  .option('--charset <name>', 'the encoding of the text files that are not UTF-8, such as shift_jis')
  .option('--prune', 'delete the documents that came from this folder and are no longer in it')
  .option('--source <name>', 'a name for the folder, by which --prune knows it when its path changes')
  .option('--force', 'ingest unchanged files too')
  .action(async (base: string, path: string, options) =>
    (await import('./commands/ingest')).ingest(base, path, options),
  );

clientCommand('run <app>', 'run an app and show its steps; Ctrl-C cancels it')
  .argument('[input]', 'a JSON object or list, plain text, or - to read it from stdin')
  .option('--input <input>', 'the same, as an option')
  .option('--conversation <id>', 'continue a conversation')
  .option('--attach <file>', 'attach an image or a document; may be repeated', (path, earlier?: string[]) => [
    ...(earlier ?? []),
    path,
  ])
  .option('--app-version <number>', 'run this version', positiveNumber)
  .option('--wait', 'stay while it waits for approvals and signals')
  .action(async (app: string, input: string | undefined, options) =>
    (await import('./commands/run')).run(app, input, options),
  );

clientCommand('approve <run> [node]', 'say yes to an approval; a run that waits for one needs no node')
  .option('--comment <text>', 'a word for the record')
  .option('--arguments <json>', 'for a tool call, the arguments to use instead')
  .action(async (id: string, node: string | undefined, options) =>
    (await import('./commands/steer')).decide(true, id, node, options),
  );

clientCommand('reject <run> [node]', 'say no to an approval')
  .option('--comment <text>', 'the reason')
  .action(async (id: string, node: string | undefined, options) =>
    (await import('./commands/steer')).decide(false, id, node, options),
  );

clientCommand('signal <run> <name>', 'send a run a signal')
  .argument('[body]', 'a JSON object or list, plain text, or - to read it from stdin')
  .option('--idempotency-key <key>', 'a signal that is sent again with this key counts once')
  .action(async (id: string, name: string, body: string | undefined, options) =>
    (await import('./commands/steer')).signal(id, name, body, options),
  );

clientCommand('cancel <run>', 'stop a run').action(async (id: string, options) =>
  (await import('./commands/steer')).cancel(id, options),
);

clientCommand('retry <run>', 'resume a failed run')
  .option('--node <path>', 'a call of unknown outcome, to make again')
  .option('--output <output>', 'with --node, settle it with this output instead: any JSON, or else text')
  .option('--usd <amount>', 'a new budget in dollars', positiveNumber)
  .option('--tokens <count>', 'a new budget in tokens', positiveNumber)
  .option('--timeout-seconds <seconds>', 'a new time limit', positiveNumber)
  .option('--max-steps <count>', 'a new limit of steps', positiveNumber)
  .action(async (id: string, options) => (await import('./commands/steer')).retry(id, options));

const keys = program.command('keys').description('list, create, rotate and revoke keys');
keys
  .command('list', { isDefault: true })
  .description('list the keys')
  .option('--json', 'print the result as JSON')
  .action(async (options) => (await import('./commands/keys')).list(options));

clientCommand('create <name>', 'make a key and print its secret', keys)
  .addOption(new Option('--role <role>').choices(['admin', 'runner', 'viewer', 'public']).default('runner'))
  .option('--apps <names>', 'the only apps that it may run, separated by commas', commaList)
  .option('--groups <names>', 'its groups', commaList)
  .option('--origins <origins>', 'for a public key, the pages that may use it', commaList)
  .option('--usd-per-day <amount>', 'its budget', positiveNumber)
  .option('--per-minute <requests>', 'its rate limit', positiveNumber)
  .action(async (name: string, options) => (await import('./commands/keys')).create(name, options));

clientCommand('rotate <id>', 'give a key a new secret', keys)
  .option('--grace-seconds <seconds>', 'how long the old one still works', positiveNumber)
  .action(async (id: string, options) => (await import('./commands/keys')).rotate(id, options));

clientCommand('revoke <id>', 'end a key', keys).action(async (id: string, options) =>
  (await import('./commands/keys')).revoke(id, options),
);

clientCommand('ask <question>', 'stream an answer')
  .addOption(new Option('--mode <gear>', 'how hard to think').choices(['fast', 'think', 'expert']).default('fast'))
  .option('--conversation <id>', 'continue a conversation')
  .action(async (question: string, options) => (await import('./commands/ask')).ask(question, options));

clientCommand('trace <id>', "show a trace as a tree, by its own id or its run's").action(async (id: string, options) =>
  (await import('./commands/trace')).trace(id, options),
);

clientCommand('report', "show a week's runs, tokens and cost by app and model, against the week before")
  .option('--to <date>', "the week's last day (default: today)", day)
  .action(async (options) => (await import('./commands/report')).report(options));

clientCommand('replay', 'send recorded runs again at their real arrival times, and report the load')
  .requiredOption('--from <time>', 'a date or a time, such as 2027-01-31T09:00:00Z')
  .option('--to <time>', 'the end of the period (default: now)')
  .option('--app <name>', "only this app's runs")
  .option('--speed <factor>', 'how many times faster the runs arrive', positiveNumber, 1)
  .option('--live-models', 'call the real models, with the apps as they are now; tools still answer from the recording')
  .option('--app-version <number>', 'with --app and --live-models, the version to try', positiveNumber)
  .action(async (options) => (await import('./commands/replay')).replay(options));

function exitCodeOf(error: Error): number {
  if (error instanceof CommanderError) return error.exitCode && EXIT.usage;
  if (error.name === 'ConnectionError') return EXIT.unreachable;
  const status = (error as { problem?: { status: number } }).problem?.status;
  return status === undefined
    ? EXIT.failed
    : status === 503
      ? EXIT.unreachable
      : status < 500
        ? EXIT.refused
        : EXIT.failed;
}

// A reader that has had enough, such as `head`, is no fault.
process.stdout.on('error', () => {});
program.parseAsync().catch((error: Error) => {
  // Commander has printed its own findings.
  if (!(error instanceof CommanderError) || error instanceof InvalidArgumentError)
    console.error(printable(error.message));
  process.exit(exitCodeOf(error));
});
