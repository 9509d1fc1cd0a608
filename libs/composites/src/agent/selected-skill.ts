import type { Json, Skill } from '@gearbox/contracts';
import type { Flow, Success, Task } from '@gearbox/graph';
import { forgetPending, pendingOf } from '../skill/parameters';

/** Letters of the scripts that put spaces between words. */
const SPACED = /[\p{sc=Latin}\p{sc=Cyrillic}\p{sc=Greek}\d]/u;

const plain = (text: string): string => text.normalize('NFKC').toLowerCase().replaceAll('’', "'").replace(/\s+/g, ' ');

function mentions(text: string, trigger: string): boolean {
  const runsOn = (edge: string | undefined, neighbour: string | undefined): boolean =>
    SPACED.test(edge ?? '') && SPACED.test(neighbour ?? '');
  for (let at = text.indexOf(trigger); at >= 0; at = text.indexOf(trigger, at + 1))
    if (!runsOn(trigger[0], text[at - 1]) && !runsOn(trigger.at(-1), text[at + trigger.length])) return true;
  return false;
}

/** The skill with the longest trigger that stands in the text, though not inside a longer word. */
export function triggeredSkill(skills: Skill[], said: string): Skill | undefined {
  const text = plain(said);
  return skills
    .flatMap((skill) => skill.triggers.map((trigger) => ({ skill, trigger: plain(trigger).trim() })))
    .filter(({ trigger }) => trigger !== '' && mentions(text, trigger))
    .sort((a, b) => b.trigger.length - a.trigger.length)[0]?.skill;
}

/** Gives the user's text to the skill that asked them something in the last turn. Nothing, if they did not answer it. */
export async function resumeSkill(
  flow: Flow<unknown>,
  skills: Skill[],
  taskFor: (skill: string) => Task<Json>,
): Promise<Success | undefined> {
  const { conversation } = flow.scope;
  for (const { name: skill } of skills) {
    const pending = await pendingOf(skill, conversation);
    if (!pending) continue;
    const result = await flow.result('skill', taskFor(skill), { speaks: 'final' });
    if (result.output !== pending.question) return result;
    // They have moved on, and a value that they mention later must not set the skill going.
    await forgetPending(skill, conversation);
    return undefined;
  }
  return undefined;
}
