import { asText, fairShare, type FolderSkill, type JsonObject, type StepSkill } from '@gearbox/contracts';
import { cutText } from '../memory/cut';
import type { Prompt } from '../memory/prompt';

const MAX_REFERENCE_LENGTH = 100_000;
const MAX_RESULTS_LENGTH = 100_000;

export const NO_SCRIPTS = 'You cannot run scripts or commands here. Never claim to have run one.';

/** A single turn cannot ask for a file, so those that the instructions mention come along, as far as they fit. */
export function folderPrompt({ instructions, files }: FolderSkill): { system: string; leftOut: string[] } {
  const parts = [instructions];
  const leftOut: string[] = [];
  let room = MAX_REFERENCE_LENGTH;
  for (const [path, text] of Object.entries(files).filter(([path]) => instructions.includes(path))) {
    if (text.length > room) leftOut.push(path);
    else {
      room -= text.length;
      parts.push(`The skill's file ${path}:\n${text}`);
    }
  }
  parts.push(NO_SCRIPTS);
  return { system: parts.join('\n\n'), leftOut };
}

/** Cuts the longest texts until all fit, so that one huge result does not crowd out the others. */
function shareRoom(texts: string[], room: number): string[] {
  const share = fairShare(
    texts.map(({ length }) => length),
    room,
  );
  return texts.map((text) => cutText(text, share));
}

export function answerPrompt(
  skill: StepSkill,
  input: JsonObject,
  results: JsonObject,
): { system: string; prompt: Prompt } {
  const texts = shareRoom(
    Object.values(results).map((result) => (result === null ? '(not run)' : asText(result))),
    MAX_RESULTS_LENGTH,
  );
  const lines = Object.keys(results).flatMap((step, index): Prompt => [
    `\n${step}: `,
    { data: texts[index] as string },
  ]);
  return {
    system: [
      `The steps of the skill "${skill.name}" are done. Its purpose: ${skill.description}`,
      'Write the reply to the user, in their language, from the results alone. Claim nothing for a step that was not run.',
      ...(skill.output_format ? [`The reply must follow this format: ${skill.output_format}`] : []),
    ].join('\n'),
    prompt: ['Request:\n', { data: asText(input) }, '\n\nResults:', ...lines],
  };
}
