import { GearboxError } from '@gearbox/contracts';
import { isKeptSecret, keptSecret, type Platform, META_KEY, writeEvenIfFull } from '@gearbox/platform';
import { createCipheriv, createDecipheriv, createHmac, randomBytes, scryptSync } from 'node:crypto';
import { Seals } from './seals';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;
const DATA_KEY = 'data-key';
const MASTER_KEY_FILE = 'master.key';

function seal(key: Buffer, plain: Buffer, label: string): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce).setAAD(Buffer.from(label));
  return Buffer.concat([nonce, cipher.update(plain), cipher.final(), cipher.getAuthTag()]).toString('base64');
}

function unseal(key: Buffer, sealed: string, label: string): Buffer {
  const bytes = Buffer.from(sealed, 'base64');
  const decipher = createDecipheriv(CIPHER, key, bytes.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
  decipher.setAAD(Buffer.from(label)).setAuthTag(bytes.subarray(-TAG_BYTES));
  return Buffer.concat([decipher.update(bytes.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]);
}

const stretch = (masterKey: string): Buffer => scryptSync(masterKey, 'gearbox master key', 32);

function unwrap(key: Buffer, wrapped: string): Buffer | undefined {
  try {
    return unseal(key, wrapped, DATA_KEY);
  } catch {
    return undefined;
  }
}

async function openDataKey({ redis, settings, log }: Platform, master: Buffer): Promise<Buffer> {
  await writeEvenIfFull(redis, 'HSETNX', META_KEY, DATA_KEY, seal(master, randomBytes(32), DATA_KEY));
  const wrapped = (await redis.hget(META_KEY, DATA_KEY)) as string;
  const current = unwrap(master, wrapped);
  if (current) return current;

  const previous = settings.GEARBOX_PREVIOUS_MASTER_KEY;
  const dataKey = previous === undefined ? undefined : unwrap(stretch(previous), wrapped);
  if (!dataKey)
    throw new GearboxError(
      'unavailable',
      'GEARBOX_MASTER_KEY is not the key that the secrets in this Redis are encrypted under.',
    );
  await writeEvenIfFull(redis, 'HSET', META_KEY, DATA_KEY, seal(master, dataKey, DATA_KEY));
  // The operator waits for this line, and `gearbox up` shows nothing below a warning.
  log.warn('rotated the master key');
  return dataKey;
}

/** Encrypts under a data key, which the master key wraps. A rotation rewraps that one key, so it cannot stop halfway. */
export class Vault {
  readonly seals = new Seals((text) => this.sign(text));
  private readonly signingKey: Buffer;

  private constructor(private readonly dataKey: Buffer) {
    this.signingKey = createHmac('sha256', dataKey).update('signing').digest();
  }

  static async open(platform: Platform): Promise<Vault> {
    const { GEARBOX_MASTER_KEY, GEARBOX_DATA_DIR } = platform.settings;
    const masterKey = GEARBOX_MASTER_KEY ?? keptSecret(GEARBOX_DATA_DIR, MASTER_KEY_FILE);
    const dataKey = await openDataKey(platform, stretch(masterKey));
    // The file outlasts a rotation, so a backup asks here whether it still opens the secrets.
    const isKept = isKeptSecret(GEARBOX_DATA_DIR, MASTER_KEY_FILE, masterKey);
    await writeEvenIfFull(platform.redis, 'HSET', META_KEY, 'master-key', isKept ? 'kept' : 'given');
    return new Vault(dataKey);
  }

  /** `label` binds the result to its place, so that it cannot be moved to another. */
  encrypt(value: string, label: string): string {
    return seal(this.dataKey, Buffer.from(value), label);
  }

  decrypt(sealed: string, label: string): string {
    return unseal(this.dataKey, sealed, label).toString();
  }

  sign(text: string): string {
    return createHmac('sha256', this.signingKey).update(text).digest('base64url');
  }
}
