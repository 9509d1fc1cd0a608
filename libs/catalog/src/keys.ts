import { GearboxError, type Key, type NewKey, type Tenant } from '@gearbox/contracts';
import { keptSecret, type Platform, tenantPrefix } from '@gearbox/platform';
import type { Redis } from 'ioredis';
import { LRUCache } from 'lru-cache';
import { hash, randomBytes } from 'node:crypto';
import { type Caller, environmentOf, isOperator, workspaceOf } from './caller';
import type { Catalog } from './catalog';

const KEYS = 'gb:keys';
const KEY_PREFIX = 'gbx_';
const ID_LENGTH = 20;
/** How long a revoked key can still be used. */
const CACHE_MS = 400;

interface StoredKey extends Key {
  hash: string;
}

const digest = (secret: string): string => hash('sha256', secret, 'hex');
const idOf = (hashed: string): string => `key_${hashed.slice(0, ID_LENGTH)}`;
const tenantOf = ({ workspace, environment }: Key): Tenant => `${workspace}/${environment}`;
const listKey = (tenant: Tenant): string => `${tenantPrefix(tenant)}keys`;
const withoutHash = ({ hash: _hash, ...key }: StoredKey): Key => key;
const callerOf = (stored: StoredKey): Caller => ({
  id: stored.id,
  role: stored.role,
  tenant: tenantOf(stored),
  key: withoutHash(stored),
});

/** API keys. Only their hashes are stored. */
export class Keys {
  private readonly redis: Redis;
  private readonly operatorHash: string;
  private readonly cache = new LRUCache<string, Promise<StoredKey | undefined>>({ max: 10_000, ttl: CACHE_MS });

  constructor(
    { redis, settings }: Platform,
    private readonly catalog: Catalog,
  ) {
    this.redis = redis;
    this.operatorHash = digest(
      settings.GEARBOX_ADMIN_KEY ?? keptSecret(settings.GEARBOX_DATA_DIR, 'admin.key', KEY_PREFIX),
    );
  }

  /** Comparing hashes tells a timing attack nothing about the key. */
  async authenticate(secret: string): Promise<Caller | 'operator' | undefined> {
    const hashed = digest(secret);
    if (hashed === this.operatorHash) return 'operator';
    const stored = await this.find(idOf(hashed));
    return stored?.hash === hashed ? callerOf(stored) : undefined;
  }

  /** Undefined once the key is revoked. */
  async callerWithId(id: string): Promise<Caller | undefined> {
    const stored = await this.find(id);
    return stored && callerOf(stored);
  }

  async create(caller: Caller, request: NewKey): Promise<Key & { key: string }> {
    const secret = KEY_PREFIX + randomBytes(32).toString('base64url');
    const key: Key = {
      workspace: workspaceOf(caller.tenant),
      environment: environmentOf(caller.tenant) as Key['environment'],
      ...request,
      origins: request.origins?.map((origin) => new URL(origin).origin),
      id: idOf(digest(secret)),
      created_at: new Date().toISOString(),
    };
    const tenant = tenantOf(key);
    if (!isOperator(caller) && (key.role === 'admin' || tenant !== caller.tenant)) {
      throw new GearboxError(
        'forbidden',
        'Only the operator makes admin keys, or keys for another workspace or environment.',
      );
    }
    const hasBudget = key.budget_usd_per_day !== undefined || key.budget_tokens_per_day !== undefined;
    if (key.role === 'public' && !(hasBudget && key.rate_limit_per_minute)) {
      throw new GearboxError(
        'invalid_request',
        'A public key needs "rate_limit_per_minute", and "budget_usd_per_day" or "budget_tokens_per_day".',
      );
    }
    await this.catalog.audit(tenant, caller.id, 'key_created', [`keys/${key.id}`]);
    await this.redis
      .multi()
      .hset(KEYS, key.id, JSON.stringify({ ...key, hash: digest(secret) }))
      .sadd(listKey(tenant), key.id)
      .exec();
    return { ...key, key: secret };
  }

  async list(tenant: Tenant): Promise<Key[]> {
    const ids = await this.redis.smembers(listKey(tenant));
    const stored = ids.length === 0 ? [] : await this.redis.hmget(KEYS, ...ids);
    return stored
      .flatMap((text) => (text ? withoutHash(JSON.parse(text) as StoredKey) : []))
      .sort((a, b) => a.created_at.localeCompare(b.created_at) || a.id.localeCompare(b.id));
  }

  async revoke(caller: Caller, id: string): Promise<void> {
    const key = await this.find(id);
    if (!key || !(isOperator(caller) || tenantOf(key) === caller.tenant))
      throw new GearboxError('not_found', `There is no key "${id}".`);
    await this.redis
      .multi()
      .hdel(KEYS, id)
      .srem(listKey(tenantOf(key)), id)
      .exec();
    this.cache.delete(id);
    await this.catalog.audit(tenantOf(key), caller.id, 'key_revoked', [`keys/${id}`]);
  }

  private find(id: string): Promise<StoredKey | undefined> {
    let found = this.cache.get(id);
    if (!found)
      this.cache.set(
        id,
        (found = this.redis.hget(KEYS, id).then((text) => (text ? (JSON.parse(text) as StoredKey) : undefined))),
      );
    return found;
  }
}
