import { createLog, runService } from '@gearbox/platform';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { serveHttp } from './http';
import { NewsFeeds } from './news';
import { readOptions } from './options';
import { createServer, type Library } from './server';
import { SkillShelf } from './skills/skill-shelf';
import { Wiki } from './wiki/wiki';

runService(async () => {
  const options = readOptions();
  const log = createLog(options.logLevel);
  const scratch = mkdtempSync(join(tmpdir(), 'gearbox-wiki-'));
  process.on('exit', () => rmSync(scratch, { recursive: true, force: true }));

  const library: Library = {
    wiki: new Wiki(options.wiki, join(scratch, 'index.db'), log),
    skills: new SkillShelf(options.skills, log),
    news: new NewsFeeds(options.feeds),
  };
  library.skills.watch();
  // Indexing starts now and does not hold up the handshake. A failure here is met again, and reported, by the first call.
  library.wiki.current().catch(() => {});

  if (options.stdio) {
    process.stdin.on('end', () => process.exit(0));
    await createServer(library).connect(new StdioServerTransport());
  } else console.log(`Wiki server listening on ${await serveHttp(options, () => createServer(library))}`);

  // It keeps nothing that a sudden end would lose.
  return () => Promise.resolve();
});
