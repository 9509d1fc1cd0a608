import { sitesIn, Whitelist } from './whitelist';

const whitelistOf = (markdown: string) => new Whitelist(sitesIn(markdown));

test.each([
  ['curl -s "weather.example/London?format=3"', ['weather.example']],
  ['- PNG: `curl -s -o out.png weather.example/Berlin.png | jq .a`', ['weather.example']],
  ['curl -s \\\r\n  -H "Accept: text/plain" \\\r\n  api.example:8443/v1', ['api.example:8443']],
  [
    'See [the docs](https://Docs.Example/help), or https://b.example. 见https://c.example。',
    ['b.example', 'c.example', 'docs.example'],
  ],
  ['Airport codes: `weather.example/JFK`', ['weather.example']],
  ['Use curl to fetch it, read `references/api.md`, `config.json` and notes.txt', []],
  ['curl https://api.{region}.example/v1 or https://api-$ENV.example or https://user:pw@a.example', []],
  ['curl -x proxy.example:3128 a.example', ['a.example']],
])('%j names %j', (markdown, hosts) => {
  expect(whitelistOf(markdown).hosts).toEqual(hosts);
});

test('a URL without a scheme gets the one the skill wrote, else https', () => {
  const whitelist = whitelistOf('curl bare.example/x http://plain.example http://both.example https://both.example');
  expect(
    ['bare.example/a', 'plain.example/a', 'both.example/a'].map((url) => whitelist.complete(url).protocol),
  ).toEqual(['https:', 'http:', 'https:']);
});

test.each([
  ['http://bare.example/', true],
  ['https://BARE.example:443/', true],
  ['https://bare.example:8443/', false],
  ['https://bare.example.other.example/', false],
  ['https://sub.bare.example/', false],
  ['http://secure.example/', false],
])('host and port must match: %s', (url, allowed) => {
  expect(whitelistOf('curl bare.example/x and https://secure.example').allows(new URL(url))).toBe(allowed);
});
