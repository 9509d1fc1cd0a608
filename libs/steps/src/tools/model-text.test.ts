import { findUrl } from './find-url';
import { matchPrompt } from './match-prompt';

test.each([
  ['https://wttr.in/Oslo?format=3', 'wttr.in/Oslo?format=3'],
  ['The URL is wttr.in/北京?format=3。', 'wttr.in/北京?format=3'],
  ["```sh\ncurl -s 'HTTP://127.0.0.1:81/a?b=c&d=e'\n```", '127.0.0.1:81/a?b=c&d=e'],
  ['See [this](https://a.example/x).', 'a.example/x'],
  ['https://a.example/Mercury_(planet)', 'a.example/Mercury_(planet)'],
  ['`a.example`', 'a.example'],
  ['none.example/x', 'none.example/x'],
  ['NONE', null],
  ['None, though https://a.example explains it.', null],
  ['SKILL.md needs no address.', null],
])('finds the URL in %j', (text, url) => {
  expect(findUrl(text)).toBe(url);
});

test.each([
  ['skill_weather', 'skill_weather'],
  ['"Skill-Weather-Pro".', 'skill_weather_pro'],
  ['我选择skill_weather。', 'skill_weather'],
  ['weather', 'skill_weather'],
  ['It is not about weather, so wiki_query_system', 'wiki_query_system'],
  ['<think>skill_weather? No.</think>review', 'review'],
  ['a preview', 'wiki_query_system'],
])('matches the choice %j', async (answer, name) => {
  const prompts = ['wiki_query_system', 'skill_weather', 'skill_weather_pro', 'review'].map((name) => ({
    server: 's',
    name,
  }));
  expect((await matchPrompt(answer, 'q', prompts, async () => [])).name).toBe(name);
});
