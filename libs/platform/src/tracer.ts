import type { Attributes } from '@opentelemetry/api';
import { randomBytes } from 'node:crypto';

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

let randomDigits = '';

export function randomHex(length: number): string {
  if (randomDigits.length < length) randomDigits = randomBytes(2048).toString('hex');
  const digits = randomDigits.slice(0, length);
  randomDigits = randomDigits.slice(length);
  return digits;
}

/** Undefined unless an OTLP endpoint is set, so that tracing costs nothing while nobody collects it. */
export async function openTracer(service: string): Promise<Tracer | undefined> {
  const { OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_TRACES_ENDPOINT, OTEL_SERVICE_NAME } = process.env;
  if (!OTEL_EXPORTER_OTLP_ENDPOINT && !OTEL_EXPORTER_OTLP_TRACES_ENDPOINT) return undefined;
  const { NodeSDK } = await import('@opentelemetry/sdk-node');
  const { OTLPTraceExporter } = await import('@opentelemetry/exporter-trace-otlp-http');
  const { ROOT_CONTEXT, SpanKind, SpanStatusCode, trace, TraceFlags } = await import('@opentelemetry/api');

  let next: FinishedSpan | undefined;
  const sdk = new NodeSDK({
    serviceName: OTEL_SERVICE_NAME || service,
    // With a protocol named, the SDK builds the matching exporter by itself.
    traceExporter: process.env.OTEL_EXPORTER_OTLP_PROTOCOL ? undefined : new OTLPTraceExporter(),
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
