import { GearboxError, messageOf } from '@gearbox/contracts';
import { unzipSync, type UnzipFileInfo } from 'fflate';
import { isUtf8 } from 'node:buffer';
import { isSkillFile } from './skill-folder';

const MAX_FILES = 1000;
const MAX_MEGABYTES = 16;

/** Folders, and what archivers, editors and version control leave behind. */
export const isClutter = (path: string): boolean => /\/$|(^|\/)(__MACOSX\/|node_modules\/|\.[^./])/.test(path);

/** Refuses a folder as soon as the files counted so far are too many or too large. */
export function skillSizeGuard(): (fileBytes: number) => void {
  let files = 0;
  let bytes = 0;
  return (fileBytes) => {
    if (++files > MAX_FILES || (bytes += fileBytes) > MAX_MEGABYTES * 1024 * 1024)
      throw new GearboxError('too_large', `A skill may hold ${MAX_FILES} files and ${MAX_MEGABYTES} MB unpacked.`);
  };
}

/** The files that a model can read. Images and other binary assets are left out. */
export function decodeSkillFiles(files: [path: string, bytes: Uint8Array][]): Record<string, string> {
  const decoder = new TextDecoder();
  return Object.fromEntries(
    files.flatMap(([path, bytes]) => {
      if (isUtf8(bytes) && !bytes.includes(0)) return [[path, decoder.decode(bytes)]];
      if (isSkillFile(path) || /\.(md|json)$/i.test(path))
        throw new GearboxError('invalid_request', `${path} is not UTF-8 text. Save it as UTF-8.`);
      return [];
    }),
  );
}

const pathOf = (entry: string): string => entry.replaceAll('\\', '/').replace(/^\.\//, '');

export function unzipSkill(archive: Uint8Array): Record<string, string> {
  const count = skillSizeGuard();
  const filter = ({ name, size, originalSize }: UnzipFileInfo): boolean => {
    const path = pathOf(name);
    if (path.startsWith('/') || path.split('/').includes('..'))
      throw new GearboxError('invalid_request', `The archive's entry "${name}" leaves the skill's folder.`);
    if (path === '' || isClutter(path)) return false;
    count(Math.max(size, originalSize));
    return true;
  };
  try {
    return decodeSkillFiles(
      Object.entries(unzipSync(archive, { filter })).map(([name, bytes]) => [pathOf(name), bytes]),
    );
  } catch (error) {
    if (error instanceof GearboxError) throw error;
    throw new GearboxError('invalid_request', `The skill is not a readable zip archive: ${messageOf(error)}`);
  }
}
