import { GearboxError, httpUrlSchema } from '@gearbox/contracts';
import type { Attributes } from '@opentelemetry/api';
import { randomBytes } from 'node:crypto';
import type { Log } from './log';

/** A span that has ended. Its ids are ours, so any process can report a span that another began. */
export interface FinishedSpan {
  traceId: string;
  id: string;
  parentId: string | null;
  name: string;
  kind: 'INTERNAL' | 'SERVER' | 'CLIENT' | 'CONSUMER';
  startedAt: number;
  endedAt: number;
  attributes: Attributes;
  error?: string;
}

export interface Tracer {
  record(span: FinishedSpan): void;
  close(): Promise<void>;
}

const ENDPOINT_SETTINGS = ['OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', 'OTEL_EXPORTER_OTLP_ENDPOINT'];

let randomDigits = '';

export function randomHex(length: number): string {
  if (randomDigits.length < length) randomDigits = randomBytes(2048).toString('hex');
  const digits = randomDigits.slice(0, length);
  randomDigits = randomDigits.slice(length);
  return digits;
}

/** Undefined unless an OTLP endpoint is set, so that tracing costs nothing while nobody collects it. */
export async function openTracer(service: string, log: Log): Promise<Tracer | undefined> {
  const { OTEL_EXPORTER_OTLP_TRACES_PROTOCOL, OTEL_EXPORTER_OTLP_PROTOCOL, OTEL_SERVICE_NAME } = process.env;
  const protocol = (OTEL_EXPORTER_OTLP_TRACES_PROTOCOL || OTEL_EXPORTER_OTLP_PROTOCOL)?.trim();
  const setting = ENDPOINT_SETTINGS.find((name) => process.env[name]?.trim());
  if (!setting) return undefined;
  // Only gRPC takes HOST:PORT. Over HTTP the SDK would drop the spans, or send them to its default address.
  if (protocol !== 'grpc' && !httpUrlSchema.safeParse(process.env[setting]).success)
    throw new GearboxError('invalid_request', `${setting} must begin with http:// or https://.`);
  const { NodeSDK } = await import('@opentelemetry/sdk-node');
  const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
  const { diag, DiagLogLevel, ROOT_CONTEXT, SpanKind, SpanStatusCode, trace, TraceFlags } =
    await import('@opentelemetry/api');

  // Without a logger the SDK says nothing of the spans that a collector does not take.
  const report = (cause: string): void => log.warn({ cause }, 'could not export spans');
  diag.setLogger({ error: report, warn: report, info: report, debug: report, verbose: report }, DiagLogLevel.ERROR);

  // A span's parent may end later and in another process, so each must reach the same verdict from the trace's id alone.
  process.env.OTEL_TRACES_SAMPLER &&= process.env.OTEL_TRACES_SAMPLER.replace('parentbased_', '');

  let next: FinishedSpan | undefined;
  const sdk = new NodeSDK({
    serviceName: OTEL_SERVICE_NAME || service,
    // With a protocol named, the SDK builds the matching exporter by itself.
    traceExporter: protocol ? undefined : new OTLPTraceExporter(),
    idGenerator: {
      generateTraceId: () => next?.traceId ?? randomHex(32),
      generateSpanId: () => next?.id ?? randomHex(16),
    },
    metricReaders: [],
    logRecordProcessors: [],
  });
  sdk.start();
  const tracer = trace.getTracer('gearbox');
  return {
    record(finished) {
      const { traceId, parentId, name, kind, startedAt, endedAt, attributes, error } = finished;
      const parent = parentId
        ? trace.setSpanContext(ROOT_CONTEXT, { traceId, spanId: parentId, traceFlags: TraceFlags.SAMPLED })
        : ROOT_CONTEXT;
      next = finished;
      const span = tracer.startSpan(name, { kind: SpanKind[kind], startTime: new Date(startedAt), attributes }, parent);
      next = undefined;
      if (error !== undefined) span.setAttribute('error.type', error).setStatus({ code: SpanStatusCode.ERROR });
      span.end(new Date(endedAt));
    },
    close: () => sdk.shutdown().catch(() => {}),
  };
}
