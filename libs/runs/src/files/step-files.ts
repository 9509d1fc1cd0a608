import type { StoredFile } from '@gearbox/contracts';
import type { StepFiles } from '@gearbox/graph';
import type { InlineFile } from '@gearbox/platform';
import type { FileStore } from '../store/file-store';
import type { FileRecord } from '../store/history/file-history';
import type { RunHeader } from '../store/records';
import { findFiles, heldBy, useBy } from './file-access';

/** The files of a run's owner, as one attempt of a step reaches them. */
export class AttemptFiles implements StepFiles {
  /** The ids of those that the attempt has stored, or that came with its recording. */
  kept: string[] | undefined;

  constructor(
    private readonly store: FileStore,
    private readonly header: RunHeader,
  ) {}

  async find(ids: string[]): Promise<FileRecord[]> {
    const { store, header } = this;
    const files = await findFiles(store, header, ids);
    if (header.replay) {
      const recorded = await store.records.usedAmong(
        files.map(({ id }) => id),
        'run_id',
        header.replay.of,
      );
      return files.filter(({ id }) => recorded.has(id));
    }
    const held = await heldBy(store, header, files);
    const use = useBy(header);
    const heldIds = held.map(({ id }) => id);
    // An earlier turn's file stays that turn's, and is erased with it.
    const earlier =
      use.conversation === null ? undefined : await store.records.usedAmong(heldIds, 'conversation', use.conversation);
    await store.noteUse(
      heldIds.filter((id) => !earlier?.has(id)),
      use,
    );
    return held;
  }

  async keep(inline: InlineFile): Promise<StoredFile> {
    const file = await this.store.keepInline(this.header, inline, true);
    await this.store.noteUse([file.id], useBy(this.header));
    (this.kept ??= []).push(file.id);
    return file;
  }

  tidy(id: string): Promise<void> {
    return this.store.tidy(this.header.tenant, id);
  }
}
