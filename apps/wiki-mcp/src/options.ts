import { httpUrlSchema } from '@gearbox/contracts';
import { readSettings } from '@gearbox/platform';
import { Command, InvalidArgumentError, Option } from 'commander';
import { statSync } from 'node:fs';
import { type HttpOptions, isLoopback } from './http';

export interface Options extends HttpOptions {
  wiki: string | undefined;
  skills: string | undefined;
  feeds: string[];
  stdio: boolean;
  logLevel: string;
}

function folder(path: string): string {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw new InvalidArgumentError('There is no such folder.');
  return path;
}

function port(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('A port is a number up to 65535.');
  return Number(text);
}

function addFeed(url: string, feeds: string[] = []): string[] {
  if (!httpUrlSchema.safeParse(url).success) throw new InvalidArgumentError('A feed is an http or https URL.');
  return [...feeds, url];
}

export function readOptions(): Options {
  const settings = readSettings();
  const command = new Command('gearbox wiki-mcp')
    .description('Serves a Markdown wiki and a folder of skills over MCP. GEARBOX_WIKI_TOKEN sets its bearer token.')
    .option('--wiki <dir>', 'a folder of Markdown articles', folder)
    .option('--skills <dir>', 'a folder of skill folders', folder)
    .option('--feed <url>', 'an RSS or Atom feed for tech_news; may be repeated', addFeed)
    .option('--host <address>', 'the address to listen on', settings.GEARBOX_HOST)
    .option('--port <number>', 'the port to listen on; 0 takes a free one', port, 8090)
    .addOption(new Option('--stdio', 'speak on stdin and stdout instead').conflicts(['port', 'host']))
    .parse();
  const {
    feed = [],
    stdio = false,
    ...given
  } = command.opts<Omit<Options, 'feeds' | 'stdio'> & { feed?: string[]; stdio?: true }>();
  const token = process.env.GEARBOX_WIKI_TOKEN?.trim() || undefined;
  if (!given.wiki && !given.skills) command.error('error: give --wiki, --skills or both');
  if (!stdio && !token && !isLoopback(given.host))
    command.error(`error: ${given.host} is not loopback, so set a bearer token in GEARBOX_WIKI_TOKEN`);
  return { ...given, feeds: feed, stdio, token, logLevel: settings.GEARBOX_LOG_LEVEL };
}
