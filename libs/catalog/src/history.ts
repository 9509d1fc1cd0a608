import type { CatalogKind, ChangeItem, Json } from '@gearbox/contracts';

/** Besides what users write: which versions of an app serve, and the tools that a server was seen to offer. */
export type StoredKind = CatalogKind | 'releases' | 'tools';

export interface Release {
  stable: number;
  canary?: {
    version: number;
    percent: number;
    /** Names this trial, so that its figures start afresh. */ trial: string;
  };
  /** What was stable before, latest last. */
  earlier: number[];
}

export interface StoredItem {
  kind: StoredKind;
  name: string;
  version: number;
  /** Null for a deletion. A secret's value is kept elsewhere. */
  body: Json;
  trusted?: boolean;
}

export interface Proposal {
  items: ChangeItem[];
  /** Apps whose canary it promotes, with that canary's version. */
  promotions: Record<string, number>;
  trusted: boolean;
}

/** One line of a tenant's log, from which its catalog, its versions, its changes and its audit trail all derive. */
export interface LogEntry {
  /** Tells a resent append from another process's. */
  id: string;
  at: string;
  author: string;
  action: string;
  items: StoredItem[];
  objects?: string[];
  reason?: string;
  proposal?: Proposal;
  /** What the proposal would have stored when it was made. */
  preview?: StoredItem[];
  /** The proposal that this entry approves or rejects. */
  decides?: string;
}

export interface Version extends StoredItem {
  revision: number;
  /** The revision at which the object came to be. */
  since: number;
  entry?: LogEntry;
}

/** The part of a tenant's log that this process has read, indexed by object. */
export class History {
  readonly entries: LogEntry[] = [];
  /** The length of the log when it last changed an object. */
  revision = 0;
  private readonly objects = new Map<StoredKind, Map<string, Version[]>>();

  append(entry: LogEntry): void {
    const revision = this.entries.push(entry);
    for (const item of entry.items) {
      this.revision = revision;
      const ofKind = this.objects.get(item.kind) ?? new Map<string, Version[]>();
      const versions = ofKind.get(item.name) ?? [];
      versions.push({ ...item, revision, since: this.current(item.kind, item.name)?.since ?? revision, entry });
      this.objects.set(item.kind, ofKind.set(item.name, versions));
    }
  }

  versions(kind: StoredKind, name: string): readonly Version[] {
    return this.objects.get(kind)?.get(name) ?? [];
  }

  current(kind: StoredKind, name: string, revision = Infinity): Version | undefined {
    const latest = this.versions(kind, name).findLast((version) => version.revision <= revision);
    return latest?.body === null ? undefined : latest;
  }

  /** The objects of a kind that exist at a revision, oldest first. */
  all(kind: StoredKind, revision = Infinity): Version[] {
    const names = [...(this.objects.get(kind)?.keys() ?? [])];
    return names.flatMap((name) => this.current(kind, name, revision) ?? []).sort((a, b) => a.since - b.since);
  }

  version(kind: StoredKind, name: string, version: number): Version | undefined {
    const found = this.versions(kind, name)[version - 1];
    return found?.body === null ? undefined : found;
  }

  release(app: string): Release | undefined {
    return this.current('releases', app)?.body as Release | undefined;
  }

  /** The version that readers get: for an app the stable one, else the latest. */
  serving(kind: StoredKind, name: string): Version | undefined {
    return kind === 'apps' ? this.version(kind, name, this.release(name)?.stable ?? 0) : this.current(kind, name);
  }

  nextItem(kind: StoredKind, name: string, body: unknown, trusted?: boolean): StoredItem {
    return { kind, name, version: this.versions(kind, name).length + 1, body: body as Json, trusted };
  }

  /** What the history would be after these items. */
  with(items: StoredItem[]): History {
    const copy = new History();
    copy.entries.length = this.entries.length;
    for (const [kind, ofKind] of this.objects)
      copy.objects.set(kind, new Map([...ofKind].map(([name, versions]) => [name, [...versions]])));
    copy.append({ id: '', at: '', author: '', action: '', items });
    return copy;
  }
}
