import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { RedisClient } from './redis';

type Argument = string | number | Buffer;

/** A script made of `.lua` files, joined in order, or of a library's text. */
export class LuaScript {
  private readonly source: string;
  private readonly sha: string;

  constructor(from: string | { source: string }, ...files: string[]) {
    this.source =
      typeof from === 'string' ? files.map((file) => readFileSync(join(from, file), 'utf8')).join('\n') : from.source;
    this.sha = createHash('sha1').update(this.source).digest('hex');
  }

  run<Reply>(redis: RedisClient, keys: string[], args: Argument[]): Promise<Reply> {
    return this.send((command, script) => redis.call(command, script, keys.length, ...keys, ...args));
  }

  runForBytes(redis: RedisClient, keys: string[], args: Argument[]): Promise<Buffer> {
    return this.send((command, script) => redis.callBuffer(command, script, keys.length, ...keys, ...args));
  }

  private async send<Reply>(call: (command: string, script: string) => Promise<unknown>): Promise<Reply> {
    try {
      return (await call('evalsha', this.sha)) as Reply;
    } catch (error) {
      if (!(error as Error).message.startsWith('NOSCRIPT')) throw error;
      return (await call('eval', this.source)) as Reply;
    }
  }
}
