import fastifyStatic from '@fastify/static';
import type { FastifyInstance } from 'fastify';
import { join } from 'node:path';
import { SECTIONS } from './sections';

const ROOT = join(__dirname, '../../../console');

const HEADERS = {
  'content-security-policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "font-src 'self'",
    "connect-src 'self'",
    // A document's pictures need the key, so they are fetched and then shown as blobs.
    "img-src 'self' blob:",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
  ].join('; '),
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export async function serveConsole(server: FastifyInstance): Promise<void> {
  await server.register(async (scope) => {
    scope.addHook('onRequest', async (_request, reply) => void reply.headers(HEADERS));
    // An asset's name holds a hash of its content.
    await scope.register(fastifyStatic, {
      root: join(ROOT, 'assets'),
      prefix: '/assets/',
      preCompressed: true,
      immutable: true,
      maxAge: '1y',
    });
    for (const path of ['/', ...SECTIONS.flatMap((section) => [`/${section}`, `/${section}/*`])])
      scope.get(path, (_request, reply) => reply.sendFile('index.html', ROOT, { immutable: false, maxAge: 0 }));
  });
}
