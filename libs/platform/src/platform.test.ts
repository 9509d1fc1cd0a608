import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { startPlatform } from '../../../test/support/redis';
import { loadTokenizer, Outbound, type Platform, readSettings } from '.';

let platform: Platform;
let stop: () => Promise<void>;
beforeAll(async () => ({ platform, stop } = await startPlatform()));
afterAll(() => stop());

test('a rate limit gives out its slots and then says how long to wait', async () => {
  const waits = await Promise.all([1, 2, 3].map(() => platform.limiter.take('a/dev', 'key', 2)));
  expect(waits.slice(0, 2)).toEqual([0, 0]);
  expect(waits[2]).toBeGreaterThan(0);
  expect(await platform.limiter.take('b/dev', 'key', 2)).toBe(0);
});

test('a bad setting is named, and an empty one is unset', () => {
  expect(() => readSettings({ GEARBOX_PORT: 'http' })).toThrow(/GEARBOX_PORT/);
  expect(readSettings({ GEARBOX_PORT: '' }).GEARBOX_PORT).toBe(8080);
});

test.each([
  ['GEARBOX_HOST', '0.0.0.0:8080'],
  ['GEARBOX_ALLOW_HOSTS', 'http://ollama:11434'],
  ['GEARBOX_ALLOW_HOSTS', '*.corp.example'],
  ['GEARBOX_ALLOW_HOSTS', 'wiki ollama'],
  ['GEARBOX_TRUSTED_PROXIES', 'true'],
  ['GEARBOX_TRUSTED_PROXIES', '0.0.0.0/0'],
  ['HTTPS_PROXY', 'socks5h://proxy:1080'],
  ['REDIS_URL', 'redis://:100%sure@redis'],
])('%s=%s, which could not work, is named', (name, value) => {
  expect(() => readSettings({ [name]: value })).toThrow(name);
});

test('a line break after a setting is no part of it, unless it leads to what is stored', () => {
  const clean = {
    GEARBOX_HOST: '::',
    GEARBOX_ADMIN_KEY: 'key',
    GEARBOX_MODEL: 'openai/m',
    GEARBOX_PORT: '',
    GEARBOX_ALLOW_HOSTS: 'Wiki_1, ollama:11434, 10.0.0.0/8, fd00::1',
    GEARBOX_TRUSTED_PROXIES: 'uniquelocal, 10.0.0.1, fd00::/8',
    REDIS_URL: 'redis://:100%25@redis',
  };
  const saved = Object.fromEntries(Object.entries(clean).map(([name, value]) => [name, `${value}\r\n`]));
  expect(readSettings(saved)).toEqual(readSettings(clean));
  expect(readSettings({ GEARBOX_MASTER_KEY: 'key\n' }).GEARBOX_MASTER_KEY).toBe('key\n');
});

test('the tokenizer counts special tokens as text and copes with one endless word', async () => {
  const tokenizer = await loadTokenizer();
  expect(tokenizer.count('hello world')).toBe(2);
  expect(tokenizer.count('<|endoftext|>')).toBeGreaterThan(1);
  expect(tokenizer.count('a'.repeat(1_000_000))).toBe(125_000);
});

describe('outbound HTTP', () => {
  const servers: Server[] = [];
  afterAll(() => servers.forEach((server) => server.close().closeAllConnections()));

  async function listen(location?: string) {
    const target = { hits: 0, host: '' };
    const server = createServer((_, response) => {
      target.hits++;
      response.writeHead(location ? 302 : 200, location ? { location } : {}).end();
    }).listen(0, '127.0.0.1');
    servers.push(server);
    await once(server, 'listening');
    target.host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    return target;
  }

  test('only a trusted caller or a listed host reaches a private address', async () => {
    const target = await listen();
    const url = `http://${target.host}`;
    await expect(new Outbound([]).fetch(false)(url)).rejects.toMatchObject({ cause: { code: 'address_refused' } });
    expect(target.hits).toBe(0);
    await new Outbound([]).fetch(true)(url);
    await new Outbound([target.host]).fetch(false)(url);
    await new Outbound(['127.0.0.0/8']).fetch(false)(url);
    expect(target.hits).toBe(3);
  });

  test('a redirect is checked too', async () => {
    const hidden = await listen();
    const listed = await listen(`http://${hidden.host}`);
    await expect(new Outbound([listed.host]).fetch(false)(`http://${listed.host}`)).rejects.toMatchObject({
      cause: { code: 'address_refused' },
    });
    expect([listed.hits, hidden.hits]).toEqual([1, 0]);
  });
});
