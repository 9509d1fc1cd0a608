import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { type CallToolResult, PromptListChangedNotificationSchema } from '@modelcontextprotocol/sdk/types.js';
import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, type IncomingMessage, request, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { text } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { stopProcess, until } from './support/processes';

const MAIN = 'dist/apps/wiki-mcp/src/main.js';
const root = mkdtempSync(join(tmpdir(), 'gearbox-wiki-test-'));
const folders = ['--wiki', join(root, 'wiki'), '--skills', join(root, 'skills')];
const run = promisify(execFile);
const children: ChildProcess[] = [];
const client = new Client({ name: 'test', version: '1' });
let url: string;

function write(path: string, content: string | Buffer) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), content);
}

const PAGES: Record<string, string> = {
  '/rss': `<?xml version="1.0"?><rss><channel><title>Daily</title><item><title>Redis 9 &amp; more</title><link>https://news.example/redis</link>
    <pubDate>Tue, 01 Dec 2026 10:00:00 GMT</pubDate><description><![CDATA[<p>It is <b>out</b>.</p>]]></description></item></channel></rss>`,
  '/atom': `<feed xmlns="http://www.w3.org/2005/Atom"><title>周报</title><entry><title type="text">队列实践</title><link rel="self" href="/self"/>
    <link href="https://news.example/queue"/><updated>2026-12-02T00:00:00Z</updated><summary>摘要</summary></entry></feed>`,
};

/** A web site on loopback that counts its hits. */
class Site {
  readonly hits: { method?: string; url?: string; body: string; headers: IncomingMessage['headers'] }[] = [];
  readonly server: Server = createServer(async (incoming, response) => {
    const { method, url: path, headers } = incoming;
    this.hits.push({ method, url: path, headers, body: await text(incoming) });
    const { pathname, searchParams } = new URL(path!, 'http://site');
    if (pathname === '/redirect') response.writeHead(302, { location: searchParams.get('to') ?? path }).end();
    else if (pathname === '/huge') response.end('x'.repeat(3 * 2 ** 20));
    else if (pathname === '/broken') response.writeHead(500).end('oops');
    else if (pathname === '/drip') response.write('.');
    else response.end(PAGES[pathname] ?? `sunny ${path}`);
  });
  get host() {
    return `127.0.0.1:${(this.server.address() as AddressInfo).port}`;
  }
}
const [listed, unlisted] = [new Site(), new Site()];

async function listen(args: string[], env = {}) {
  const child = spawn(process.execPath, [MAIN, ...folders, '--port', '0', ...args], { env });
  children.push(child);
  return /http:\S+/.exec(String(await once(child.stdout, 'data')))![0];
}

async function call(name: string, args: Record<string, unknown> = {}) {
  const result = (await client.callTool({ name, arguments: args })) as CallToolResult;
  if (result.isError) throw new Error((result.content[0] as { text: string }).text);
  return result.structuredContent ?? (result.content[0] as { text: string }).text;
}
const names = async (tool: string, args: Record<string, unknown>) =>
  ((await call(tool, args)) as { articles: { name: string }[] }).articles.map(({ name }) => name);

beforeAll(async () => {
  await Promise.all([listed, unlisted].map(({ server }) => once(server.listen(0, '127.0.0.1'), 'listening')));
  write('secret.md', '# Payroll\nconfidential');
  write(
    'wiki/circuit-breaker.md',
    '\ufeff# Circuit Breaker\r\n\r\nStops calling a failing service. See [[retries#Limits|this]], [[Nowhere]] and `[[code]]`.\r\n',
  );
  write(
    'wiki/patterns/Retries.MD',
    '---\naliases: [Backoff]\n---\n# Retrying\n\nWait longer each time. See [[消息队列]].',
  );
  write('wiki/消息队列.md', '# 消息队列\n\n消息队列用于削峰填谷和异步解耦。');
  write('wiki/.obsidian/private.md', 'confidential');
  write('wiki/gbk.md', Buffer.from([0xc4, 0xe3, 0xba, 0xc3]));
  symlinkSync(join(root, 'secret.md'), join(root, 'wiki/leak.md'));
  symlinkSync(root, join(root, 'wiki/up'));
  write('skills/broken/SKILL.md', '# No name');
  write(
    'skills/notes/SKILL.md',
    `---\nname: notes\ndescription: Use when: saving\n---\ncurl -X POST http://${listed.host}/notes \\\n  --json '{"a":1}'`,
  );
  url = await listen(['/rss', '/atom', '/broken'].flatMap((path) => ['--feed', `http://${listed.host}${path}`]));
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
});
afterAll(async () => {
  await client.close();
  await Promise.all(children.map((child) => stopProcess(child, 'SIGTERM')));
  for (const { server } of [listed, unlisted]) server.close().closeAllConnections();
  rmSync(root, { recursive: true });
});

describe('the wiki', () => {
  test('a question finds its article and follows as many links as asked', async () => {
    const question = 'What stops calls to failing services?';
    expect(await names('wiki_query', { question, depth: 0 })).toEqual(['circuit-breaker']);
    expect(await names('wiki_query', { question })).toEqual(['circuit-breaker', 'patterns/Retries']);
    expect(await names('wiki_query', { question, depth: 2 })).toEqual([
      'circuit-breaker',
      'patterns/Retries',
      '消息队列',
    ]);
    expect(await call('wiki_query', { question: '怎么削峰？' })).toMatchObject({
      articles: [{ passages: [expect.stringContaining('削峰填谷')] }],
    });
    expect(await names('wiki_search_index', { keyword: '解耦' })).toEqual(['消息队列']);
    expect(await names('wiki_search_index', { keyword: 'confidential' })).toEqual([]);
  });

  test.each(['patterns/Retries', 'retries', 'Retries.md', 'retrying', 'backoff', '[[Retries]]'])(
    'an article is found as %s',
    async (name) => {
      expect(await call('wiki_get_article', { name })).toContain('Wait longer');
    },
  );

  test.each(['../secret', '..\\secret', join(root, 'secret.md'), 'leak', 'up/secret', '.obsidian/private', 'gbk'])(
    '%s is no article',
    async (name) => {
      await expect(call('wiki_get_article', { name })).rejects.toThrow('has no article');
    },
  );

  test('the graph and the index list every article', async () => {
    expect(await call('wiki_get_graph')).toMatchObject({
      nodes: [{ name: 'circuit-breaker', title: 'Circuit Breaker' }, { title: 'Retrying' }, { name: '消息队列' }],
      edges: [
        { from: 'circuit-breaker', to: 'patterns/Retries' },
        { from: 'patterns/Retries', to: '消息队列' },
      ],
      missing: [{ from: 'circuit-breaker', to: 'Nowhere' }],
    });
    expect((await client.readResource({ uri: 'wiki://index' })).contents).toMatchObject([
      { text: expect.stringContaining('[[patterns/Retries]] Retrying: Wait longer') },
    ]);
    expect(JSON.stringify(await client.getPrompt({ name: 'wiki_query_system' }))).toContain('wiki_get_article');
  });

  test('an article that is added, edited or removed is searched as it now is', async () => {
    const finds = async (keyword: string) => (await names('wiki_search_index', { keyword })).includes('new');
    write('wiki/new.md', 'zebra');
    await until(() => finds('zebra'));
    write('wiki/new.md', 'okapi');
    await until(() => finds('okapi'));
    expect(await finds('zebra')).toBe(false);
    rmSync(join(root, 'wiki/new.md'));
    await until(async () => !(await finds('okapi')));
  });
});

test('news comes from RSS and Atom, newest first, and names the feed that failed', async () => {
  expect(await call('tech_news')).toEqual({
    items: [
      {
        title: '队列实践',
        url: 'https://news.example/queue',
        published: '2026-12-02T00:00:00.000Z',
        summary: '摘要',
        source: '周报',
      },
      {
        title: 'Redis 9 & more',
        url: 'https://news.example/redis',
        published: '2026-12-01T10:00:00.000Z',
        summary: 'It is out.',
        source: 'Daily',
      },
    ],
    errors: [expect.stringContaining('HTTP 500')],
  });
});

describe('skills', () => {
  const exec = (command: string, slug = 'weather') => call(`skill_${slug}_exec`, { command });
  let announced = false;

  beforeAll(async () => {
    client.setNotificationHandler(PromptListChangedNotificationSchema, () => void (announced = true));
    write('skills/weather-1.0.0/_meta.json', '\ufeff{"slug": "weather", "version": "1.0.0"}');
    write(
      'skills/weather-1.0.0/SKILL.md',
      `---\r\nname: other\r\ndescription: Forecasts.\r\n---\r\ncurl -s "http://${listed.host}/London?format=3"`,
    );
    await until(async () => (await client.listPrompts()).prompts.some(({ name }) => name === 'skill_weather'));
  });

  test('one that is dropped in is announced, with its prompt, tool and resources', async () => {
    await until(() => announced);
    expect((await client.listPrompts()).prompts).toMatchObject([
      { name: 'wiki_query_system' },
      { name: 'skill_notes', description: 'Use when: saving' },
      { name: 'skill_weather' },
    ]);
    expect((await client.listTools()).tools.slice(-2)).toMatchObject([
      { name: 'skill_notes_exec', annotations: { readOnlyHint: false } },
      { name: 'skill_weather_exec', annotations: { readOnlyHint: true } },
    ]);
    expect((await client.listResources()).resources.map(({ uri }) => uri)).toEqual(
      expect.arrayContaining(['skill://weather/SKILL.md', 'skill://weather/_meta.json']),
    );
    expect(JSON.stringify(await client.readResource({ uri: 'skill://weather/SKILL.md' }))).toContain('London');
    await expect(client.readResource({ uri: 'skill://weather/../../secret.md' })).rejects.toThrow('no resource');
  });

  test('curl fetches from a named host, with or without the scheme, and follows redirects there', async () => {
    expect(await call('curl', { url: `${listed.host}/Paris?format=3` })).toBe('sunny /Paris?format=3');
    expect(await call('curl', { url: `http://${listed.host}/redirect?to=/Oslo` })).toBe('sunny /Oslo');
    expect(listed.hits.at(-1)!.headers['user-agent']).toMatch(/^curl/);
  });

  test('no spelling and no redirect reaches a host that no skill names', async () => {
    const port = unlisted.host.split(':')[1];
    for (const target of [
      `http://${unlisted.host}/`,
      `http://localhost:${port}/`,
      `http://${listed.host}@${unlisted.host}/`,
      `http://${unlisted.host}/?http://${listed.host}/`,
      `http://${unlisted.host}\\@${listed.host}/`,
      `${listed.host}/redirect?to=http://${unlisted.host}/`,
      `file://${root}/secret.md`,
    ]) {
      await expect(call('curl', { url: target })).rejects.toThrow(/whitelist|user name|only http/);
      await expect(exec(`curl '${target}'`)).rejects.toThrow(/whitelist|user name|only http/);
    }
    expect(unlisted.hits).toEqual([]);
  });

  test('a response that is too large, too slow, an error or a redirect loop is an error that says so', async () => {
    await expect(call('curl', { url: `${listed.host}/huge` })).rejects.toThrow('2 MB');
    await expect(exec(`curl -m 0.2 ${listed.host}/drip`)).rejects.toThrow('0.2 s');
    await expect(call('curl', { url: `${listed.host}/broken` })).rejects.toThrow('HTTP 500: oops');
    await expect(call('curl', { url: `${listed.host}/redirect` })).rejects.toThrow('redirects');
  });

  test('exec makes the request of a documented line, and shell syntax in a quoted URL stays text', async () => {
    const file = join(root, 'saved');
    expect(await exec(`curl -sSL "${listed.host}/a?x=1&y=$(id);z" -o ${file}`)).toBe('sunny /a?x=1&y=$(id);z');
    expect(existsSync(file)).toBe(false);
    expect(await exec(`curl -G ${listed.host}/a --data-urlencode "q=New York"`)).toBe('sunny /a?q=New%20York');
    await exec(`curl -X POST http://${listed.host}/notes -H 'X-Tag: a' --json '{"a":2}'`, 'notes');
    expect(listed.hits.at(-1)).toMatchObject({
      method: 'POST',
      body: '{"a":2}',
      headers: { 'x-tag': 'a', 'content-type': 'application/json' },
    });
  });

  test.each([
    ['curl "URL"; id', 'refused'],
    ['curl "URL" | cat', 'refused'],
    ['curl URL?a=1&b=2', 'refused'],
    ['curl URL$HOME', 'refused'],
    ['curl "URL" `id`', 'refused'],
    ['curl "URL"\nid', 'refused'],
    ['curl "URL" -H "X-A: $(id)"', 'refused'],
    ['curl "URL" > file', 'one URL'],
    ['curl "URL', 'never closed'],
    ['wget URL', 'Only a curl'],
    ['curl -K config URL', '-K is not supported'],
    ['curl -d @file URL', 'from a file'],
    ['curl -H "Host: other" URL', 'not allowed'],
    ['curl -X DELETE URL', 'documents no DELETE'],
    ['curl -d a=1 URL', 'documents no POST'],
  ])('exec refuses %j', async (command, reason) => {
    const before = listed.hits.length;
    await expect(exec(command.replace('URL', `http://${listed.host}/`))).rejects.toThrow(reason);
    expect(listed.hits).toHaveLength(before);
  });

  test('removing the skills takes their hosts off the whitelist', async () => {
    for (const name of ['weather-1.0.0', 'notes']) rmSync(join(root, 'skills', name), { recursive: true });
    await until(async () => (await client.listPrompts()).prompts.length === 1);
    await expect(call('curl', { url: `http://${listed.host}/` })).rejects.toThrow('whitelist');
  });
});

test('it speaks stdio too', async () => {
  const local = new Client({ name: 'test', version: '1' });
  await local.connect(
    new StdioClientTransport({ command: process.execPath, args: [MAIN, ...folders, '--stdio'], stderr: 'ignore' }),
  );
  expect(JSON.stringify(await local.callTool({ name: 'wiki_get_article', arguments: { name: '消息队列' } }))).toContain(
    '削峰',
  );
  await local.close();
});

test('off loopback it will not start without a token; with one, every request needs it', async () => {
  await expect(run(process.execPath, [MAIN, ...folders, '--host', '0.0.0.0'], { env: {} })).rejects.toThrow(
    'GEARBOX_WIKI_TOKEN',
  );
  const guarded = new URL(await listen([], { GEARBOX_WIKI_TOKEN: 'letmein' }));
  const visitor = new Client({ name: 'test', version: '1' });
  const connect = (token: string) =>
    visitor.connect(
      new StreamableHTTPClientTransport(guarded, { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
    );
  await expect(connect('wrong')).rejects.toMatchObject({ code: 401 });
  await connect('letmein');
  expect((await visitor.listTools()).tools).not.toEqual([]);
  await visitor.close();
});

test.each([{ origin: 'https://other.example' }, { origin: 'null' }, { host: 'other.example' }])(
  'a request with %j is refused',
  async (headers) => {
    const [response] = (await once(request(url, { method: 'POST', headers }).end('{}'), 'response')) as [
      IncomingMessage,
    ];
    expect(response.resume().statusCode).toBe(403);
  },
);

// The suite's other scenarios call fixture tools by name, or test what this server does not offer.
test.each([
  'server-initialize',
  'ping',
  'tools-list',
  'prompts-list',
  'resources-list',
  'server-sse-multiple-streams',
  'dns-rebinding-protection',
])('it passes the conformance scenario %s', async (scenario) => {
  const suite = [
    '--import',
    './test/support/glob-sync-shim.mjs',
    'node_modules/@modelcontextprotocol/conformance/dist/index.js',
  ];
  const { stdout } = await run(process.execPath, [...suite, 'server', '--url', url, '--scenario', scenario]);
  expect(stdout).toMatch(/Passed: ([1-9]\d*)\/\1, 0 failed/);
});
