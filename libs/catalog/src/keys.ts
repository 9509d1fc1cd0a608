import {
  GearboxError,
  type Key,
  type KeyRotation,
  type KeyUpdate,
  type NewKey,
  type RotatedKey,
  type Tenant,
} from '@gearbox/contracts';
import { keptSecret, type Platform } from '@gearbox/platform';
import { hash, randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { type Caller, environmentOf, isOperator, workspaceOf } from './caller';
import type { Catalog } from './catalog';
import type { CatalogLog } from './catalog-log';
import {
  announceKey,
  briefKey,
  keyWrites,
  listStoredKeys,
  revocationWrites,
  type StoredKey,
  tenantOf,
} from './key-store';
import { dropPendingSecrets } from './pending-secrets';
import type { NewEntry } from './tenant-catalog';

const KEY_PREFIX = 'gbx_';
const ID_PREFIX = 'key_';
const ID_LENGTH = 20;
/** A key's first secret is found by its hash. A later one has another hash, so it carries the id. */
const ROTATED_SECRET = new RegExp(String.raw`^${KEY_PREFIX}([0-9a-f]{${ID_LENGTH}})[\w-]{43}$`);

const digest = (secret: string): string => hash('sha256', secret, 'hex');
const newSecret = (id = ''): string => KEY_PREFIX + id.slice(ID_PREFIX.length) + randomBytes(32).toString('base64url');
const idOf = (secret: string, hashed: string): string =>
  ID_PREFIX + (ROTATED_SECRET.exec(secret)?.[1] ?? hashed.slice(0, ID_LENGTH));
const withoutSecrets = ({ hash: _hash, generation: _generation, previous: _previous, ...key }: StoredKey): Key => key;
const accessOf = ({ apps, groups, origins }: Partial<Key> = {}): unknown => [apps, groups, origins];

/** Undefined if the key is revoked, or that secret of it no longer works. */
function callerOf(stored: StoredKey | undefined, generation: number): Caller | undefined {
  if (!stored) return undefined;
  const age = (stored.generation ?? 0) - generation;
  // A process that has not seen a rotation yet finds the new secret's age below 0.
  if (age > 1 || (age === 1 && Date.now() >= (stored.previous?.until ?? 0))) return undefined;
  return { id: stored.id, role: stored.role, tenant: tenantOf(stored), key: withoutSecrets(stored), generation };
}

function checked<Fields extends Key>(key: Fields): Fields {
  const hasBudget = key.budget_usd_per_day !== undefined || key.budget_tokens_per_day !== undefined;
  if (key.role === 'public' && !(hasBudget && key.rate_limit_per_minute)) {
    throw new GearboxError(
      'invalid_request',
      'A public key needs "rate_limit_per_minute", and "budget_usd_per_day" or "budget_tokens_per_day".',
    );
  }
  return key.origins ? { ...key, origins: key.origins.map((origin) => new URL(origin).origin) } : key;
}

const entryFor = (action: string, key: StoredKey): NewEntry => ({
  action,
  objects: [`keys/${key.id}`],
  key: withoutSecrets(key),
  writes: keyWrites(key),
});

/** API keys. Only their hashes are stored. Each change is one write with its line in the audit trail. */
export class Keys {
  /** Stands for the operator's secret, as a generation does for a key's. */
  readonly operatorGeneration: number;
  private readonly operatorHash: string;

  constructor(
    private readonly platform: Platform,
    private readonly catalog: Catalog,
  ) {
    const { settings } = platform;
    this.operatorHash = digest(
      settings.GEARBOX_ADMIN_KEY ?? keptSecret(settings.GEARBOX_DATA_DIR, 'admin.key', KEY_PREFIX),
    );
    this.operatorGeneration = Buffer.from(
      catalog.vault.sign(`operator ${this.operatorHash}`),
      'base64url',
    ).readUInt32BE();
  }

  /** Comparing hashes tells a timing attack nothing about the key. */
  async authenticate(secret: string): Promise<Caller | 'operator' | undefined> {
    const hashed = digest(secret);
    if (hashed === this.operatorHash) return 'operator';
    const id = idOf(secret, hashed);
    const holds = (stored?: StoredKey): boolean => stored?.hash === hashed || stored?.previous?.hash === hashed;
    let stored = await this.catalog.recentKeys.find(id);
    // A secret works as soon as it is made, although this process may still remember the one before.
    if (stored && !holds(stored)) stored = await this.catalog.recentKeys.read(id);
    if (!stored || !holds(stored)) return undefined;
    return callerOf(stored, (stored.generation ?? 0) - (stored.hash === hashed ? 0 : 1));
  }

  /** Undefined once the key is revoked, or the secret of that generation has been rotated out. */
  async callerWithId(id: string, generation = 0): Promise<Caller | undefined> {
    return callerOf(await this.catalog.recentKeys.find(id), generation);
  }

  /** Whether a caller that was admitted earlier would be admitted now, and to the same things. */
  async isStillAdmitted({ id, generation, key }: Caller): Promise<boolean> {
    const now = await this.callerWithId(id, generation);
    return now !== undefined && isDeepStrictEqual(accessOf(now.key), accessOf(key));
  }

  async create(caller: Caller, request: NewKey): Promise<Key & { key: string }> {
    const secret = newSecret();
    const fields: Key = {
      workspace: workspaceOf(caller.tenant),
      environment: environmentOf(caller.tenant) as Key['environment'],
      ...request,
      id: idOf(secret, digest(secret)),
      created_at: new Date().toISOString(),
    };
    const tenant = tenantOf(fields);
    if (!isOperator(caller) && (fields.role === 'admin' || tenant !== caller.tenant)) {
      throw new GearboxError(
        'forbidden',
        'Only the operator makes admin keys, or keys for another workspace or environment.',
      );
    }
    const key = checked(fields);
    await announceKey(this.platform, key);
    await this.catalog.of(tenant).write(caller, () => entryFor('key_created', { ...key, hash: digest(secret) }));
    return { ...key, key: secret };
  }

  async list(tenant: Tenant): Promise<Key[]> {
    return (await listStoredKeys(this.platform.redis, tenant))
      .map(withoutSecrets)
      .sort((a, b) => a.created_at.localeCompare(b.created_at) || a.id.localeCompare(b.id));
  }

  async update(caller: Caller, id: string, changes: KeyUpdate): Promise<Key> {
    let updated: StoredKey | undefined;
    await this.change(caller, id, (stored) => {
      // Otherwise an admin could lift its own limits, or pass for another by name.
      if (stored.role === 'admin' && !isOperator(caller))
        throw new GearboxError('forbidden', 'Only the operator changes admin keys.');
      const fields = Object.entries({ ...stored, ...changes }).filter(([, value]) => value !== null);
      updated = checked(Object.fromEntries(fields) as unknown as StoredKey);
      if (isDeepStrictEqual(updated, stored)) return undefined;
      return { ...entryFor('key_updated', updated), keyBefore: withoutSecrets(stored) };
    });
    return withoutSecrets(updated as StoredKey);
  }

  async rotate(caller: Caller, id: string, { grace_seconds = 0 }: KeyRotation): Promise<RotatedKey> {
    const secret = newSecret(id);
    await this.change(caller, id, (stored) => {
      // With a second admin's secret, one person could propose a change to prod and approve it.
      if (stored.role === 'admin' && !isOperator(caller) && caller.id !== id)
        throw new GearboxError('forbidden', "Only the operator rotates another admin's key.");
      // Whoever still holds a secret that is on its way out must not get a new one for it.
      if (caller.id === id && caller.generation !== (stored.generation ?? 0))
        throw new GearboxError('forbidden', 'This secret has been replaced, so it may not rotate its key.');
      return entryFor('key_rotated', {
        ...stored,
        hash: digest(secret),
        generation: (stored.generation ?? 0) + 1,
        previous: grace_seconds > 0 ? { hash: stored.hash, until: Date.now() + grace_seconds * 1000 } : undefined,
      });
    });
    return { id, key: secret };
  }

  /** The changes that it has proposed end with it. */
  revoke(caller: Caller, id: string): Promise<void> {
    return this.change(caller, id, (stored, log) => ({
      ...entryFor('key_revoked', stored),
      // Long lists would send the entry to the blob store, which a revocation must not depend on.
      key: briefKey(stored),
      writes: revocationWrites(stored),
      secrets: dropPendingSecrets(log.pendingBy(id)),
    }));
  }

  /** The tenant's log puts the changes of a key in order, so none is lost and none brings a revoked key back. */
  private async change(
    caller: Caller,
    id: string,
    decide: (stored: StoredKey, log: CatalogLog) => NewEntry | undefined,
  ): Promise<void> {
    const read = async (): Promise<StoredKey> => {
      const stored = await this.catalog.recentKeys.read(id);
      if (stored && (isOperator(caller) || tenantOf(stored) === caller.tenant)) return stored;
      throw new GearboxError('not_found', `There is no key "${id}".`);
    };
    await this.catalog.of(tenantOf(await read())).write(caller, async (log) => decide(await read(), log), 'urgent');
    this.catalog.recentKeys.forget(id);
  }
}
