import { sendJson, startWireServer } from '../../../test/doubles/wire-server';
import type { Body } from '../../../test/support/api';
import { until } from '../../../test/support/processes';
import type { Log } from './log';
import { openTracer, randomHex } from './tracer';

const warnings: string[] = [];
const log = { warn: ({ cause }: { cause: string }) => void warnings.push(cause) } as Log;

test('an endpoint to which no span could go is named', async () => {
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = 'collector:4318';
  await expect(openTracer('test', log)).rejects.toThrow('OTEL_EXPORTER_OTLP_ENDPOINT must begin with http');
});

test('a sampler keeps or drops a trace whole, and spans that the collector refuses are logged', async () => {
  const spans: Body[] = [];
  const collector = await startWireServer<Body>(({ body }, response) => {
    spans.push(...body.resourceSpans[0].scopeSpans[0].spans);
    sendJson(response, 401, {});
  });
  Object.assign(process.env, {
    OTEL_EXPORTER_OTLP_ENDPOINT: collector.origin,
    OTEL_BSP_SCHEDULE_DELAY: '10',
    OTEL_TRACES_SAMPLER: 'parentbased_traceidratio',
    OTEL_TRACES_SAMPLER_ARG: '0.5',
  });
  const tracer = (await openTracer('test', log))!;
  for (let count = 0; count < 60; count++) {
    const root = { traceId: randomHex(32), id: randomHex(16), startedAt: 1, endedAt: 2, attributes: {} };
    tracer.record({ ...root, kind: 'INTERNAL', name: 'root', parentId: null });
    tracer.record({ ...root, kind: 'INTERNAL', name: 'child', parentId: root.id, id: randomHex(16) });
  }
  await until(() => warnings.length > 0).finally(() => tracer.close().then(collector.stop));
  const tracesWith = (name: string) => spans.filter((span) => span.name === name).map(({ traceId }) => traceId);
  expect(warnings[0]).toContain('Unauthorized');
  expect(tracesWith('child')).toEqual(tracesWith('root'));
  expect(tracesWith('root').length).toBeLessThan(60);
});
