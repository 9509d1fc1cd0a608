import { Injectable } from '@nestjs/common';
import type { Server } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';

/** Streams that cannot resume, and waits, get this long. */
const GRACE_MS = 5000;

@Injectable()
export class Shutdown {
  hasBegun = false;
  private readonly listeners = new Set<() => void>();

  /** Returns the way to stop listening. */
  onBegin(listener: () => void): () => void {
    this.listeners.add(listener);
    return () => this.listeners.delete(listener);
  }

  async finishRequests(server: Server): Promise<void> {
    this.hasBegun = true;
    let isClosed = false;
    server.close(() => (isClosed = true));
    for (const listener of this.listeners) listener();
    for (const deadline = Date.now() + GRACE_MS; !isClosed && Date.now() < deadline; await sleep(20))
      server.closeIdleConnections();
  }
}
