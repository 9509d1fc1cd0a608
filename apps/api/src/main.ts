import { Keys } from '@gearbox/catalog';
import { readSettings, runService } from '@gearbox/platform';
import { EventHub, openEngine } from '@gearbox/runs';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { ApiModule } from './api.module';
import { serveConsole } from './console/serve-console';
import { acceptBodies } from './http/body';
import { Gate } from './http/gate';
import { useLeanBind } from './http/lean-bind';
import { serveOpenApi } from './http/openapi';
import { ProblemFilter, sendProblem } from './http/problem.filter';
import { refuseUnknownParameters } from './http/query';
import { Shutdown } from './http/shutdown';
import { lineUpUploads } from './http/upload-line';
import { serveQueueBoard } from './operations/queue-board';

runService(async () => {
  const settings = readSettings();
  const opened = await openEngine(settings, 'gearbox-api');
  const { platform } = opened;
  const hub = new EventHub(opened.engine.store.partitions);
  await hub.start();

  useLeanBind();
  const adapter = new FastifyAdapter({
    forceCloseConnections: true,
    trustProxy: settings.GEARBOX_TRUSTED_PROXIES.length > 0 && settings.GEARBOX_TRUSTED_PROXIES,
    routerOptions: { maxParamLength: 4096 },
    frameworkErrors: (error: Error, request: FastifyRequest, reply: FastifyReply) =>
      sendProblem(error, request, reply, platform.log),
  });
  const app = await NestFactory.create<NestFastifyApplication>(ApiModule.on(opened, hub), adapter, {
    logger: false,
    bodyParser: false,
    abortOnError: false,
  });
  acceptBodies(adapter.getInstance());
  app.get(Gate).guard(adapter.getInstance());
  lineUpUploads(adapter.getInstance());
  refuseUnknownParameters(adapter.getInstance());
  app.useGlobalFilters(new ProblemFilter(platform.log));
  serveOpenApi(app);
  await serveQueueBoard(adapter.getInstance(), opened.engine.store, app.get(Keys));
  await serveConsole(adapter.getInstance());
  await app.listen({ port: settings.GEARBOX_PORT, host: settings.GEARBOX_HOST, backlog: 4096 });
  const { ownAddress } = opened.engine.services.signalUrls;
  // A full Redis refuses it, and must not keep the API from starting.
  if (ownAddress) await opened.triggers.store.announceApi(ownAddress).catch(() => {});
  platform.log.info({ url: await app.getUrl() }, 'api ready');

  return async () => {
    await app.get(Shutdown).finishRequests(adapter.getInstance().server);
    await platform.close();
  };
});
