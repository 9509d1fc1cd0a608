import { ApiError, type Gearbox, type Span, type Trace } from '@gearbox/sdk';
import { connect } from '../connection';
import { formatDuration, formatUsage, type OutputOptions, printable, printJson } from '../output';

/** A run that continued its caller's trace has a trace id that is not its own. */
function traceOf(client: Gearbox, id: string): Promise<Trace> {
  return client.trace(id).catch(async (error: unknown) => {
    const run =
      error instanceof ApiError && error.problem.status === 404
        ? await client.runs.get(id).catch(() => undefined)
        : undefined;
    if (!run) throw error;
    return client.trace(run.trace_id);
  });
}

function describe({ name, status, duration_ms, queue_wait_ms = 0, attempt = 1, usage, error }: Span): string {
  const facts = [
    status !== 'succeeded' && status,
    attempt > 1 && `attempt ${attempt}`,
    formatDuration(duration_ms),
    queue_wait_ms >= 10 && `queued ${formatDuration(queue_wait_ms)}`,
    usage && formatUsage(usage),
  ];
  return printable(`${name} (${facts.filter(Boolean).join(', ')})${error ? `: ${error.replace(/\s+/g, ' ')}` : ''}`);
}

export async function trace(id: string, { json }: OutputOptions): Promise<void> {
  const found = await traceOf(connect(), id);
  if (json) return printJson(found);
  const children = new Map<string | null, Span[]>();
  for (const span of found.spans) {
    if (!children.get(span.parent_id)?.push(span)) children.set(span.parent_id, [span]);
  }
  const lines: string[] = [];
  function add(span: Span, branch: string, indent: string): void {
    lines.push(branch + describe(span));
    children
      .get(span.id)
      ?.forEach((child, index, { length }) =>
        add(child, indent + (index < length - 1 ? '├─ ' : '└─ '), indent + (index < length - 1 ? '│  ' : '   ')),
      );
  }
  for (const root of children.get(null) ?? []) add(root, '', '');
  console.log(lines.join('\n'));
}
