import { GearboxError, messageOf, parseJson, parseOrRefuse, splitFrontMatter } from '@gearbox/contracts';
import { z } from 'zod';

const text = z.string().trim().nullish();
const fieldsSchema = z.object({
  slug: text,
  name: text,
  description: text,
  enabled: z.union([z.boolean(), z.stringbool({ error: 'write true or false' })]).nullish(),
  triggers: z.union([z.array(z.string()), z.string().transform((list) => list.split(/[,，]/))]).nullish(),
});
/** Other programs give `enabled` other values, which skills that are stored or on a shelf may hold. */
const lenientSchema = fieldsSchema.extend({ enabled: fieldsSchema.shape.enabled.catch(undefined) });
type Fields = z.infer<typeof fieldsSchema>;

export interface SkillFolder {
  /** From `_meta.json`, else the front matter's `name`. */
  slug: string | undefined;
  description: string | undefined;
  triggers: string[];
  enabled: boolean | undefined;
  instructions: string;
  /** SKILL.md as it was written. */
  source: string;
  /** Everything but SKILL.md, by its path from there. */
  files: Record<string, string>;
}

export const isSkillFile = (path: string): boolean => /(^|\/)skill\.md$/i.test(path);

/** An archive may hold the folder itself or only its contents, so the topmost SKILL.md marks the root. */
function findSkillFile(paths: string[]): string {
  const depth = (path: string): number => path.split('/').length;
  const [first, second] = paths.filter(isSkillFile).sort((a, b) => depth(a) - depth(b));
  if (first === undefined) throw new GearboxError('invalid_request', 'The skill folder has no SKILL.md.');
  if (second !== undefined && depth(second) === depth(first))
    throw new GearboxError(
      'invalid_request',
      `The folder holds several skills (${first}, ${second}). Send one at a time.`,
    );
  return first;
}

function readMeta(schema: z.ZodType<Fields>, json = '{}'): Fields {
  let meta: unknown;
  try {
    meta = parseJson(json.trim());
  } catch (error) {
    throw new GearboxError('invalid_request', `_meta.json is not valid JSON: ${messageOf(error)}`);
  }
  return parseOrRefuse(schema, meta, '_meta.json');
}

export function readSkillFolder(allFiles: Record<string, string>, { isBeingSaved = false } = {}): SkillFolder {
  const schema = isBeingSaved ? fieldsSchema : lenientSchema;
  const skillFile = findSkillFile(Object.keys(allFiles));
  const root = skillFile.slice(0, -'SKILL.md'.length);
  const others = Object.entries(allFiles)
    .filter(([path]) => path !== skillFile && path.startsWith(root))
    .map(([path, content]) => [path.slice(root.length), content] as const);
  const source = allFiles[skillFile]!;
  const { fields, body } = splitFrontMatter(source, 'SKILL.md');
  const front = parseOrRefuse(schema, fields, 'The front matter of SKILL.md');
  const meta = readMeta(schema, others.find(([path]) => path.toLowerCase() === '_meta.json')?.[1]);
  return {
    slug: meta.slug || front.name || undefined,
    description: front.description || meta.description || undefined,
    triggers: (front.triggers ?? meta.triggers ?? []).map((trigger) => trigger.trim()).filter(Boolean),
    enabled: front.enabled ?? meta.enabled ?? undefined,
    instructions: body,
    source,
    files: Object.fromEntries(others),
  };
}
