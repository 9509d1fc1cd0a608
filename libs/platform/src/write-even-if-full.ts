import { LuaScript } from './lua';
import type { RedisClient } from './redis';

const script = new LuaScript(__dirname, 'write-even-if-full.lua');

/** For a few bytes that must not fail for want of memory, such as those without which a process cannot start and make room. */
export function writeEvenIfFull<Reply = unknown>(
  redis: RedisClient,
  command: 'SET' | 'HSET' | 'HSETNX' | 'INCR',
  key: string,
  ...args: (string | number)[]
): Promise<Reply> {
  return script.run(redis, [key], [command, ...args]);
}
