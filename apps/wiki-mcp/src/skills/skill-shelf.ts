import { messageOf, nameSchema, parseOrRefuse } from '@gearbox/contracts';
import type { Log } from '@gearbox/platform';
import { decodeSkillFiles, isSkillFile, readSkillFolder, skillSizeGuard } from '@gearbox/skills';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { type FileEntry, listFiles, unlessGone } from '../folder';
import { rescanning } from '../rescan';
import { type Site, sitesIn } from './whitelist';

const WATCH_MS = 500;

export interface ServedSkill {
  slug: string;
  description: string;
  instructions: string;
  /** By path, SKILL.md first. */
  files: Record<string, string>;
  sites: Site[];
}

async function loadSkill(entries: FileEntry[]): Promise<ServedSkill> {
  const count = skillSizeGuard();
  for (const { size } of entries) count(size);
  const texts = decodeSkillFiles(
    await Promise.all(entries.map(async ({ path, realPath }) => [path, await readFile(realPath)])),
  );
  const { slug: written, description, instructions, source, files } = readSkillFolder(texts);
  if (!written) throw new Error('It has no "slug" in _meta.json and no "name" in the front matter of SKILL.md.');
  const slug = parseOrRefuse(nameSchema, written.replace(/\s+/g, '-'), 'Its slug');
  return {
    slug,
    description: description ?? `The ${slug} skill.`,
    instructions,
    files: { 'SKILL.md': source, ...files },
    sites: sitesIn(source),
  };
}

/** The skill folders inside one folder, as they are now. A broken one is left out and does not affect the others. */
export class SkillShelf {
  /** The same list for as long as nothing changes. */
  readonly current = rescanning(() => this.scan());
  readonly listeners = new Set<() => void>();

  private known = new Map<string, { stamp: string; skill?: ServedSkill }>();
  private skills: ServedSkill[] = [];

  constructor(
    private readonly folder: string | undefined,
    private readonly log: Log,
  ) {}

  watch(): void {
    setInterval(
      () => this.current().catch((error: unknown) => this.log.warn(`cannot read the skills: ${messageOf(error)}`)),
      WATCH_MS,
    ).unref();
  }

  private async scan(): Promise<ServedSkill[]> {
    if (!this.folder) return this.skills;
    const names = ((await readdir(this.folder).catch(unlessGone)) ?? []).filter((name) => !name.startsWith('.'));
    const known: typeof this.known = new Map();
    // In this order weather-1.10.0 comes after weather-1.9.0, and so replaces it.
    for (const name of names.sort((a, b) => a.localeCompare(b, 'en', { numeric: true }))) {
      const entries = await listFiles(join(this.folder, name));
      if (!entries.some(({ path }) => isSkillFile(path))) continue;
      const stamp = entries.map((entry) => entry.path + entry.stamp).join();
      const before = this.known.get(name);
      known.set(name, before?.stamp === stamp ? before : { stamp, skill: await this.load(name, entries) });
    }
    if (known.size === this.known.size && [...known].every(([name, entry]) => this.known.get(name) === entry))
      return this.skills;
    this.known = known;
    this.skills = [
      ...new Map([...known.values()].flatMap(({ skill }) => (skill ? [[skill.slug, skill] as const] : []))).values(),
    ];
    for (const listener of this.listeners) listener();
    return this.skills;
  }

  private load(name: string, entries: FileEntry[]): Promise<ServedSkill | undefined> {
    return loadSkill(entries).catch((error: unknown) => {
      this.log.warn(`left out the skill ${name}: ${messageOf(error)}`);
      return undefined;
    });
  }
}
