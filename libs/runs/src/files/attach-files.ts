import type { Caller } from '@gearbox/catalog';
import {
  fileIdIn,
  fileLink,
  GearboxError,
  type GivenFile,
  type Json,
  LIMITS,
  type StoredFile,
  TEST_KIND,
} from '@gearbox/contracts';
import type { ConversationTurn, Task } from '@gearbox/graph';
import { distinctDataUrls, hasDataUrls, inlineFileAt, type Outbound, withoutDataUrls } from '@gearbox/platform';
import type { RunPlan } from '../run-plan';
import { asStoredFile, type FileStore } from '../store/file-store';
import type { RunHeader } from '../store/records';
import { download } from './download';
import { filesOpenTo, noSuchFile, useBy } from './file-access';

export interface WithFiles {
  root?: Task;
  input: Json;
  said?: string;
  attachments?: StoredFile[];
  earlierTurns?: ConversationTurn[];
}

const idOf = (given: GivenFile): string | undefined =>
  'id' in given ? (fileIdIn(given.id) ?? given.id) : fileIdIn(given.url);
const distinct = (files: StoredFile[]): StoredFile[] => [...new Map(files.map((file) => [file.id, file])).values()];

function assertFewEnough({ attachments = [], earlierTurns = [] }: RunPlan): void {
  if (attachments.length > LIMITS.attachments)
    throw new GearboxError('limit_exceeded', `A run may have ${LIMITS.attachments} attachments.`);
  const earlier = earlierTurns.flatMap(({ question, answer, attachments: attached = [] }) => [
    ...attached,
    ...distinctDataUrls([question, answer]),
  ]);
  if (earlier.length > LIMITS.filesAtOnce)
    throw new GearboxError('limit_exceeded', `The earlier messages may hold ${LIMITS.filesAtOnce} files.`);
}

/** Most requests have no files. */
export const mayHaveFiles = ({ kind, replay, attachments, earlierTurns, input, said }: RunPlan): boolean =>
  // A replay has the files of its original, as that stored them.
  !replay &&
  (kind === TEST_KIND ||
    (kind === 'graph' && (Boolean(attachments ?? earlierTurns) || hasDataUrls([input, said ?? null]))));

/** Stores the files that came with a run's request, checks those that it names, and keeps them all for the run. */
export async function attachFiles(
  store: FileStore,
  outbound: Outbound,
  caller: Caller,
  header: RunHeader,
  plan: RunPlan,
): Promise<WithFiles> {
  assertFewEnough(plan);
  const used = new Set<string>();
  const note = (file: StoredFile): StoredFile => (used.add(file.id), asStoredFile(file));

  async function stored(files: GivenFile[] = [], { mayBeGone = false } = {}): Promise<StoredFile[]> {
    const open = await filesOpenTo(
      store,
      caller,
      header.user,
      files.flatMap((given) => idOf(given) ?? []),
    );
    const all: StoredFile[] = [];
    for (const given of files) {
      const id = idOf(given);
      const known = open.find((file) => file.id === id);
      if (known) all.push(note(known));
      else if (id === undefined && 'url' in given) {
        const inline = inlineFileAt(given.url) ?? (await download(outbound, caller, given.url));
        all.push(note(await store.keepInline(header, { ...inline, name: given.name ?? inline.name })));
      } else if (!mayBeGone) throw noSuchFile(id as string);
    }
    return distinct(all);
  }

  async function linked<Value extends Json>(value: Value): Promise<[value: Value, files: StoredFile[]]> {
    const files: StoredFile[] = [];
    const changed = await withoutDataUrls(value, async (inline) => {
      const file = note(await store.keepInline(header, inline));
      files.push(file);
      return fileLink(file.id);
    });
    return [changed as Value, files];
  }

  if (plan.kind === TEST_KIND) {
    const [cases] = await linked(plan.root.input as Json);
    await store.noteUse([...used], useBy(header));
    return { input: plan.input, said: plan.said, root: { ...plan.root, input: cases } };
  }
  const named = await stored(plan.attachments);
  const [{ input, said }, inInput] = await linked({ input: plan.input, said: plan.said ?? null });
  const earlierTurns: ConversationTurn[] = [];
  for (const { attachments, ...given } of plan.earlierTurns ?? []) {
    const [turn, inText] = await linked(given);
    const files = [...(attachments ? await stored(attachments, { mayBeGone: true }) : []), ...inText];
    earlierTurns.push(files.length > 0 ? { ...turn, attachments: files } : turn);
  }
  if (used.size > 0) await store.noteUse([...used], useBy(header));
  // So many are a batch to loop over. Each reaches the nodes whose prompt has its link.
  const attachments = named.length + inInput.length > LIMITS.attachments ? named : distinct([...named, ...inInput]);
  return {
    input,
    said: said ?? undefined,
    earlierTurns,
    attachments: attachments.length > 0 ? attachments : undefined,
  };
}
