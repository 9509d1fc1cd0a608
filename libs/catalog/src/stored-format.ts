import { GearboxError } from '@gearbox/contracts';
import type { Redis } from 'ioredis';

export const META_KEY = 'gb:meta';

/** Raise it, with a migration, whenever what is stored changes shape. */
export const STORED_FORMAT = 1;

export async function checkStoredFormat(redis: Redis): Promise<void> {
  await redis.hsetnx(META_KEY, 'format', STORED_FORMAT);
  const stored = await redis.hget(META_KEY, 'format');
  if (stored === String(STORED_FORMAT)) return;
  throw new GearboxError(
    'unavailable',
    `This Redis holds data in format ${stored}, and this Gearbox reads format ${STORED_FORMAT}. Run the release that wrote it, or a later one.`,
  );
}
