import type { Ask, AskFrame, ChangeRequest, ChangeResult } from '@gearbox/contracts';
import { KnowledgeClient } from './knowledge';
import { RunsClient } from './runs';
import { type CallOptions, type ClientOptions, messagesOf, Transport } from './transport';

export type { KnowledgeClient, UploadOptions } from './knowledge';
export type { RunSummary, StartOptions } from './runs';

/** The Gearbox API, for Node and browsers. */
export class Gearbox {
  readonly runs: RunsClient;
  private readonly transport: Transport;

  constructor(options: ClientOptions) {
    this.transport = new Transport(options);
    this.runs = new RunsClient(this.transport);
  }

  /** The documents and the search of one knowledge base. */
  knowledge(name: string): KnowledgeClient {
    return new KnowledgeClient(this.transport, name);
  }

  /** Checks and saves several catalog objects together. */
  apply(json: ChangeRequest, options?: CallOptions): Promise<ChangeResult> {
    return this.transport.json('POST', '/v1/changes', { ...options, json });
  }

  /** An answer from one of the three gears. Leaving the loop cancels it. */
  async *ask(json: Ask, options?: CallOptions): AsyncGenerator<AskFrame> {
    for await (const { data } of messagesOf(await this.transport.send('POST', '/v1/ask', { ...options, json }))) {
      const frame = JSON.parse(data) as AskFrame;
      yield frame;
      if ('done' in frame) return;
    }
    options?.signal?.throwIfAborted();
    throw new Error('The connection was lost before the answer was complete.');
  }
}
