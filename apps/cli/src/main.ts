#!/usr/bin/env node
import { Command, InvalidArgumentError, Option } from 'commander';
import { createRequire } from 'node:module';
import { appEntry } from './package-paths';

// Each command loads its own code when it runs, so that none pays for another's start-up.
const program = new Command('gearbox').description('Runs AI agent tasks as durable job graphs.').showHelpAfterError();

/** The role takes this process over, so that signals reach it directly. */
const becomeApp = (app: string): void => void createRequire(__filename)(appEntry(app));

program
  .command('up')
  .description('run the API and all pools on this machine')
  .option('--sample', 'load the sample knowledge base, and stream one answer from it')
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
  .command('apply <path>')
  .description('save the definitions in a folder or a file, all or none')
  .option('--dry-run', 'show what would change')
  .action(async (path: string, options) => (await import('./commands/apply')).apply(path, options));

program
  .command('ingest <knowledge-base> <path>')
  .description('add a file, or the documents in a folder, skipping what has not changed')
  .option('--groups <names>', 'show them only to keys in one of these groups, separated by commas')
  .option('--base-url <url>', 'link each document to this URL followed by its path')
  .option('--force', 'ingest unchanged files too')
  .action(async (base: string, path: string, options) =>
    (await import('./commands/ingest')).ingest(base, path, options),
  );

program
  .command('run <app> [input]')
  .description('run an app, with JSON or plain text as its input')
  .option('--conversation <id>', 'continue a conversation')
  .action(async (app: string, input: string | undefined, options) =>
    (await import('./commands/run')).run(app, input, options),
  );

program
  .command('ask <question>')
  .description('stream an answer')
  .addOption(new Option('--mode <gear>', 'how hard to think').choices(['fast', 'think', 'expert']).default('fast'))
  .option('--conversation <id>', 'continue a conversation')
  .action(async (question: string, options) => (await import('./commands/ask')).ask(question, options));

function positiveNumber(text: string): number {
  if (!(Number(text) > 0)) throw new InvalidArgumentError('Give a number above 0.');
  return Number(text);
}

program
  .command('replay')
  .description('send recorded runs again at their real arrival times, and report the load')
  .requiredOption('--from <time>', 'a date or a time, such as 2027-01-31T09:00:00Z')
  .option('--to <time>', 'the end of the period (default: now)')
  .option('--app <name>', "only this app's runs")
  .option('--speed <factor>', 'how many times faster the runs arrive', positiveNumber, 1)
  .option('--live-models', 'call the real models, with the apps as they are now; tools still answer from the recording')
  .option('--app-version <number>', 'with --app and --live-models, the version to try', positiveNumber)
  .option('--json', 'print JSON')
  .action(async (options) => (await import('./commands/replay')).replay(options));

program.parseAsync().catch((error: Error) => {
  process.stderr.write(`${error.message}\n`);
  process.exit(1);
});
