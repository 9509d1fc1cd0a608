import type { JsonObject } from '@gearbox/contracts';

export interface ListedPrompt {
  server: string;
  name: string;
  arguments?: { name?: string; required?: boolean }[];
}

const WIKI_PROMPT = 'wiki_query_system';
const MOST_RESOURCES = 20;

const slugOf = (name: string): string => name.replace(/^skill_/, '');
/** In any letter case and with any punctuation, between spaces so that only whole words match. */
const wordsOf = (text: string): string =>
  ` ${(text.toLowerCase().match(/\p{sc=Han}|(?:(?!\p{sc=Han})[\p{L}\p{N}])+/gu) ?? []).join(' ')} `;

/** The prompt that the answer names first; of two that start there, the longer. A skill's slug alone will do. */
function namedIn(answer: string, prompts: ListedPrompt[]): ListedPrompt | undefined {
  const said = wordsOf(answer.replace(/^.*<\/think>/s, ''));
  const firstBy = (nameOf: (name: string) => string): ListedPrompt | undefined =>
    prompts
      .map((prompt) => ({ prompt, words: wordsOf(nameOf(prompt.name)) }))
      .filter(({ words }) => words.trim() !== '' && said.includes(words))
      .sort((a, b) => said.indexOf(a.words) - said.indexOf(b.words) || b.words.length - a.words.length)[0]?.prompt;
  return firstBy((name) => name) ?? firstBy(slugOf);
}

/** What the think gear is to do with a model's choice. One that names no prompt leads to the wiki. */
export async function matchPrompt(
  answer: string,
  question: string,
  prompts: ListedPrompt[],
  resourcesOf: (server: string) => Promise<string[]>,
): Promise<JsonObject> {
  const named = namedIn(answer, prompts);
  const prompt = named ?? prompts.find(({ name }) => name === WIKI_PROMPT);
  const required = (prompt?.arguments ?? []).filter((argument) => argument.required);
  const route = {
    is_match: named !== undefined,
    server: prompt?.server ?? null,
    name: prompt?.name ?? null,
    arguments: Object.fromEntries(required.map(({ name = '' }) => [name, question])),
  };
  if (!prompt || prompt.name === WIKI_PROMPT) return { ...route, kind: 'wiki', resources: [] };

  const isMain = (uri: string): number => Number(uri.endsWith('/SKILL.md'));
  const resources = (await resourcesOf(prompt.server))
    .filter((uri) => uri.startsWith(`skill://${slugOf(prompt.name)}/`))
    .sort((a, b) => isMain(b) - isMain(a))
    .slice(0, MOST_RESOURCES);
  return { ...route, kind: resources.length > 0 || prompt.name.startsWith('skill_') ? 'skill' : 'direct', resources };
}
