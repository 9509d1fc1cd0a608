import type { CatalogKind, ChangeItem, Check, Json, Key, TestRecord } from '@gearbox/contracts';

/** Besides what users write: which versions of an app serve, and the tools that a server was seen to offer. */
export type StoredKind = CatalogKind | 'releases' | 'tools';

export interface Release {
  stable: number;
  canary?: {
    version: number;
    percent: number;
    /** Names this trial, so that its figures start afresh. */
    trial: string;
  };
  /** What was stable before, latest last. */
  earlier: number[];
}

/** A small body stands in the log, and a large one in the blob store. */
export interface StoredBody {
  /** Null for a deletion. A secret's value is kept elsewhere. */
  body?: Json;
  blob?: string;
}

/** All that a gate or a change needs of a test set, so that checking one reads no case. */
export interface TestSetHead {
  app: string;
  minScore?: number;
  /** Of its checks and cases. */
  digest: string;
  /** The checks that need a model. */
  judges?: Pick<Check, 'name' | 'model'>[];
  /** Stand for the runs and users whose cases this version brought, so that an erasure reads only the sets it concerns. */
  newMarks?: string[];
}

export interface StoredItem extends StoredBody {
  kind: StoredKind;
  name: string;
  version: number;
  trusted?: boolean;
  /** An app's version that was saved without traffic. */
  isDraft?: boolean;
  head?: TestSetHead;
}

export interface Proposal<Item = ChangeItem> {
  items: Item[];
  /** Apps whose canary or draft it promotes, with that version. */
  promotions: Record<string, number>;
  trusted: boolean;
  isCopy?: boolean;
  /** As `kind/name`, the items that an admin wrote. Copying or restoring one does not make it the operator's own. */
  untrusted?: string[];
}

/** One line of a tenant's log, from which its catalog, its versions, its changes and its audit trail all derive. */
export interface LogEntry {
  /** Tells a resent append from another process's. */
  id: string;
  at: string;
  author: string;
  /** Absent in entries of format 1. */
  authorName?: string | null;
  action: string;
  items: StoredItem[];
  objects?: string[];
  reason?: string;
  restoredVersion?: number;
  copiedFrom?: string;
  key?: Key;
  keyBefore?: Key;
  proposal?: Proposal<Omit<ChangeItem, 'body'> & StoredBody>;
  /** What the proposal would have stored when it was made, and what its author was told. */
  preview?: StoredItem[];
  warnings?: string[];
  /** The proposal that this entry approves or rejects. */
  decides?: string;
  /** A test's scores. The entry's id is that of its run. */
  test?: TestRecord;
  /** A test's run that holds cases made from runs, and the blob of its set. No reader is shown this entry. */
  holder?: { runId: string; blob: string };
  /** Never stored: this entry stands in for one whose blob is lost. */
  lostBlob?: string;
}

export type ProposalEntry = LogEntry & Required<Pick<LogEntry, 'proposal' | 'preview'>>;

export type TestEntry = LogEntry & { test: TestRecord };

export interface ObjectVersion extends StoredItem {
  revision: number;
  /** The revision at which the object came to be. */
  since: number;
  entry: LogEntry;
}

/** The part of a tenant's log that this process has read, indexed by object. */
export class CatalogLog {
  readonly entries: LogEntry[] = [];
  /** The length of the log when it last changed an object. */
  revision = 0;
  /** The proposals that wait for a decision, by id. */
  readonly pending = new Map<string, ProposalEntry>();
  /** The entry that ended each of the others: an approval, a rejection, or the revocation of its author's key. */
  readonly outcomes = new Map<string, LogEntry>();
  /** The blobs of the entries that are lost, by revision. */
  readonly lost = new Map<number, string>();
  private readonly tests = new Map<string, TestEntry[]>();
  private readonly positions = new Map<string, number>();
  private readonly objects = new Map<StoredKind, Map<string, ObjectVersion[]>>();

  append(entry: LogEntry): void {
    const revision = this.entries.push(entry);
    this.positions.set(entry.id, revision - 1);
    if (entry.lostBlob) this.lost.set(revision, entry.lostBlob);
    for (const item of entry.items) {
      this.revision = revision;
      const ofKind = this.objects.get(item.kind) ?? new Map<string, ObjectVersion[]>();
      const versions = ofKind.get(item.name) ?? [];
      versions.push({ ...item, revision, since: this.current(item.kind, item.name)?.since ?? revision, entry });
      this.objects.set(item.kind, ofKind.set(item.name, versions));
    }
    if (entry.test) {
      const tests = this.tests.get(entry.test.app) ?? [];
      this.tests.set(entry.test.app, tests);
      tests.push(entry as TestEntry);
    }
    if (entry.proposal) this.pending.set(entry.id, entry as ProposalEntry);
    const orphans = entry.action === 'key_revoked' ? this.pendingBy(entry.objects?.[0]?.slice('keys/'.length)) : [];
    for (const id of entry.decides ? [entry.decides] : orphans.map((proposal) => proposal.id)) {
      this.pending.delete(id);
      this.outcomes.set(id, entry);
    }
  }

  /** The number of entries before this one, which is also the revision that its author saw. */
  positionOf(id: string): number | undefined {
    return this.positions.get(id);
  }

  entry(id: string): LogEntry | undefined {
    return this.entries[this.positionOf(id) ?? -1];
  }

  pendingBy(author: string | undefined): ProposalEntry[] {
    return [...this.pending.values()].filter((proposal) => proposal.author === author);
  }

  versions(kind: StoredKind, name: string): readonly ObjectVersion[] {
    return this.objects.get(kind)?.get(name) ?? [];
  }

  current(kind: StoredKind, name: string, revision = Infinity): ObjectVersion | undefined {
    const latest = this.versions(kind, name).findLast((version) => version.revision <= revision);
    return latest?.body === null ? undefined : latest;
  }

  /** The objects of a kind that exist at a revision, oldest first. */
  all(kind: StoredKind, revision = Infinity): ObjectVersion[] {
    const names = [...(this.objects.get(kind)?.keys() ?? [])];
    return names.flatMap((name) => this.current(kind, name, revision) ?? []).sort((a, b) => a.since - b.since);
  }

  /** Each object that has been deleted, as it last served. An app that had only drafts gives the newest. */
  deleted(kind: StoredKind): ObjectVersion[] {
    return [...(this.objects.get(kind) ?? [])].flatMap(([name, versions]) => {
      const deletion = versions.at(-1);
      if (deletion?.body !== null) return [];
      const release = kind === 'apps' ? this.release(name, deletion.revision - 1) : undefined;
      return (
        (release ? this.version(kind, name, release.stable) : versions.findLast(({ body }) => body !== null)) ?? []
      );
    });
  }

  version(kind: StoredKind, name: string, version: number): ObjectVersion | undefined {
    const found = this.versions(kind, name).findLast((candidate) => candidate.version === version);
    return found?.body === null ? undefined : found;
  }

  release(app: string, revision = Infinity): Release | undefined {
    return this.current('releases', app, revision)?.body as Release | undefined;
  }

  /** An app's newest version, if that is a draft which has never had traffic. */
  draft(app: string): ObjectVersion | undefined {
    const newest = this.current('apps', app);
    const hasServed = ({ body }: ObjectVersion): boolean => {
      const { stable, canary } = (body ?? {}) as Partial<Release>;
      return [stable, canary?.version].includes(newest?.version);
    };
    return newest?.isDraft && !this.versions('releases', app).some(hasServed) ? newest : undefined;
  }

  /** Oldest first. */
  testsOf(app: string): readonly TestEntry[] {
    return this.tests.get(app) ?? [];
  }

  /** The version that readers get: for an app the stable one, else the latest. */
  serving(kind: StoredKind, name: string): ObjectVersion | undefined {
    return kind === 'apps' ? this.version(kind, name, this.release(name)?.stable ?? 0) : this.current(kind, name);
  }

  nextItem(kind: StoredKind, name: string, body: unknown, trusted?: boolean): StoredItem {
    return { kind, name, version: (this.versions(kind, name).at(-1)?.version ?? 0) + 1, body: body as Json, trusted };
  }

  /** What the objects would be after these items. */
  with(items: StoredItem[]): CatalogLog {
    const copy = new CatalogLog();
    copy.entries.length = this.entries.length;
    copy.revision = this.revision;
    for (const [kind, ofKind] of this.objects)
      copy.objects.set(kind, new Map([...ofKind].map(([name, versions]) => [name, [...versions]])));
    copy.append({ id: '', at: '', author: '', action: '', items });
    return copy;
  }
}
