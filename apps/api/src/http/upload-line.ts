import { LIMITS } from '@gearbox/contracts';
import type { FastifyInstance } from 'fastify';
import type { ApiRequest, RouteRules } from './request';

/** A sender that stalls in the middle of an upload holds up its others for this long. */
const LONGEST_TURN_MS = 30_000;

interface Upload {
  bytes: number;
  begin(): void;
}

/** One sender's uploads in the order in which they came. The first ones, up to the size of the largest upload, have begun. */
class UploadLine {
  private readonly waiting = new Set<Upload>();
  private readonly begun = new Set<Upload>();
  private bytes = 0;

  get isEmpty(): boolean {
    return this.begun.size === 0;
  }

  join(upload: Upload): void {
    this.waiting.add(upload);
    this.moveUp();
  }

  leave(upload: Upload): void {
    this.waiting.delete(upload);
    if (this.begun.delete(upload)) this.bytes -= upload.bytes;
    this.moveUp();
  }

  private moveUp(): void {
    for (const upload of this.waiting) {
      if (!this.isEmpty && this.bytes + upload.bytes > LIMITS.uploadBytes) return;
      this.waiting.delete(upload);
      this.begun.add(upload);
      this.bytes += upload.bytes;
      upload.begin();
    }
  }
}

/** An upload is held in memory until it is answered. So each key and each user has a line, in which the later ones wait unread. */
export function lineUpUploads(server: FastifyInstance): void {
  const lines = new Map<string, UploadLine>();
  server.addHook('onRoute', (route) => {
    const { bodyBytes = 0 } = (route.config as Partial<RouteRules> | undefined) ?? {};
    if (bodyBytes <= LIMITS.bodyBytes) return;
    route.preParsing = (request, reply, _payload, done) => {
      const { caller, headers } = request as ApiRequest;
      const bytes = Number(headers['content-length'] ?? bodyBytes);
      // One that is too large is refused at once, and one whose sender has gone would never leave the line.
      if (bytes > bodyBytes || reply.raw.closed) return done();
      const sender = `${caller.tenant} ${caller.id} ${caller.token?.user ?? ''}`;
      const line = lines.get(sender) ?? new UploadLine();
      let timer: NodeJS.Timeout | undefined;
      const upload = {
        bytes,
        begin(): void {
          timer = setTimeout(leave, LONGEST_TURN_MS);
          done();
        },
      };
      function leave(): void {
        clearTimeout(timer);
        reply.raw.off('close', leave);
        line.leave(upload);
        if (line.isEmpty) lines.delete(sender);
      }
      lines.set(sender, line);
      reply.raw.once('close', leave);
      line.join(upload);
    };
  });
}
