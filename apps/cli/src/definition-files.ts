import { decodeUnicode } from '@gearbox/contracts/charsets';
import { parseYaml } from '@gearbox/contracts/yaml';
import { type CatalogKind, type ChangeItem, type Json, parseJson } from '@gearbox/sdk';
import { isUtf8 } from 'node:buffer';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, dirname, extname, join, resolve, sep } from 'node:path';
import { withCasesFile } from './cases-file';
import { withCodeFiles } from './code-files';
import { warn } from './output';

/** Spelt again here, because loading the schemas would slow the start of every command. */
export const KINDS: CatalogKind[] = [
  'secrets',
  'providers',
  'mcp-servers',
  'apis',
  'knowledge-bases',
  'settings',
  'skills',
  'apps',
  'triggers',
  'test-sets',
];
const DEFINITION_FILE = /\.(ya?ml|json)$/i;

const kindOf = (folder: string): CatalogKind | undefined =>
  KINDS.find((kind) => kind === basename(folder).toLowerCase());
const visibleIn = (folder: string): string[] =>
  readdirSync(folder)
    .filter((name) => !name.startsWith('.'))
    .sort()
    .map((name) => join(folder, name));
/** macOS may give an accent as a character of its own. */
const nameOf = (path: string, extension?: string): string => basename(path, extension).normalize();
const isClutter = (name: string): boolean => name.startsWith('.') || name === 'node_modules';
const textOf = (file: string): string => decodeUnicode(readFileSync(file));

/** "All or none" would mislead if a misplaced file were passed over in silence. */
function skip(path: string, reason: string): [] {
  warn(`${path} is left out: ${reason}.`);
  return [];
}

function parseFile(file: string): Json {
  const text = textOf(file);
  const isJson = /\.json$/i.test(file);
  try {
    return isJson ? (parseJson(text) as Json) : parseYaml(text);
  } catch (error) {
    if (kindOf(dirname(file)) !== 'secrets') throw error;
    // The parsers quote the text around the fault.
    throw new Error(`It is not valid ${isJson ? 'JSON' : 'YAML'}. Write {"value": "..."}.`);
  }
}

/** @param codeFiles gains the files that it names as `code_file` or `cases_file` */
function readDefinition(file: string, codeFiles: string[] = []): ChangeItem {
  function beside(name: string): string {
    const path = resolve(dirname(file), name);
    codeFiles.push(path);
    return path;
  }
  let body: Json;
  try {
    body = withCodeFiles(parseFile(file), (name) => textOf(beside(name)));
    body = withCasesFile(body, (name) => readFileSync(beside(name)));
  } catch (error) {
    throw new Error(`${file}: ${(error as Error).message}`);
  }
  // To the API a null body means "delete", which an empty file must never do.
  if (typeof body !== 'object' || body === null)
    throw new Error(`${file} holds no definition. Write {} for one that has no settings.`);
  const kind = kindOf(dirname(file)) ?? ('nodes' in body ? 'apps' : 'cases' in body ? 'test-sets' : undefined);
  if (!kind) throw new Error(`${file}: put it in a folder that names its kind, one of ${KINDS.join(', ')}.`);
  return { kind, name: nameOf(file, extname(file)), body };
}

function readSkillFolder(folder: string): ChangeItem {
  const names = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter(
    (name) => !name.split(sep).some(isClutter) && statSync(join(folder, name)).isFile(),
  );
  const texts = names.flatMap((name) => {
    const bytes = readFileSync(join(folder, name));
    return isUtf8(bytes) && !bytes.includes(0) ? name : skip(join(folder, name), 'it is not UTF-8 text');
  });
  return {
    kind: 'skills',
    name: nameOf(folder),
    body: { files: Object.fromEntries(texts.map((name) => [name.replaceAll(sep, '/'), textOf(join(folder, name))])) },
  };
}

function readKindFolder(folder: string): ChangeItem[] {
  const codeFiles: string[] = [];
  const unread = new Map<string, string>();
  const items = visibleIn(folder).flatMap((path) => {
    const isFolder = statSync(path).isDirectory();
    if (isFolder && kindOf(folder) === 'skills') return readSkillFolder(path);
    if (!isFolder && DEFINITION_FILE.test(path)) return readDefinition(path, codeFiles);
    unread.set(path, isFolder ? 'only a skill may be a folder' : 'it is not a .yaml or .json file');
    return [];
  });
  for (const [path, reason] of unread)
    if (!codeFiles.some((file) => file === path || file.startsWith(path + sep))) skip(path, reason);
  return items;
}

function kindFoldersIn(folder: string): string[] {
  return visibleIn(folder).flatMap((path) => {
    if (kindOf(path)) return path;
    const looksMeant = (statSync(path).isDirectory() ? visibleIn(path) : [path]).some((file) => /\.ya?ml$/i.test(file));
    return looksMeant ? skip(path, `definitions belong in folders named ${KINDS.join(', ')}`) : [];
  });
}

/** A folder holds `KIND/NAME.yaml` files, and folder skills as `skills/NAME/SKILL.md`. */
export function readDefinitions(given: string): ChangeItem[] {
  const path = resolve(given);
  if (!existsSync(path)) throw new Error(`There is no ${given}.`);
  if (statSync(path).isFile()) return [readDefinition(path)];
  const items = (kindOf(path) ? [path] : kindFoldersIn(path)).flatMap(readKindFolder);
  if (items.length === 0)
    throw new Error(`${given} holds no definitions. They belong in folders named ${KINDS.join(', ')}.`);
  return items;
}
