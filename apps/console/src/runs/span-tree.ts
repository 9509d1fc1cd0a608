import type { Span, Usage } from '@gearbox/sdk';

export interface SpanRow {
  span: Span;
  parent?: SpanRow;
  depth: number;
  /** The number of rows below it, which follow it in the list. */
  descendants: number;
  startsAt: number;
  /** Its own and that of all below it. */
  usage: Usage | null;
}

export interface SpanTree {
  /** Each span before its children, which are in the order they began. */
  rows: SpanRow[];
  durationMs: number;
}

function sum(one: Usage | null, other: Usage | null): Usage | null {
  if (!one || !other) return one ?? other;
  return {
    input_tokens: one.input_tokens + other.input_tokens,
    output_tokens: one.output_tokens + other.output_tokens,
    cost_usd: one.cost_usd === null || other.cost_usd === null ? null : one.cost_usd + other.cost_usd,
    estimated: one.estimated || other.estimated,
  };
}

export function spanTreeOf(spans: Span[]): SpanTree {
  const ids = new Set(spans.map(({ id }) => id));
  const children = Map.groupBy(spans, ({ parent_id }) => (parent_id && ids.has(parent_id) ? parent_id : null));
  const origin = Date.parse(spans[0]?.started_at ?? '');
  const rows: SpanRow[] = [];
  let durationMs = 1;
  function visit(span: Span, parent?: SpanRow): SpanRow {
    const row = {
      span,
      parent,
      depth: parent ? parent.depth + 1 : 0,
      descendants: 0,
      startsAt: Date.parse(span.started_at) - origin,
      usage: span.usage,
    };
    const length = rows.push(row);
    for (const child of children.get(span.id) ?? []) row.usage = sum(row.usage, visit(child, row).usage);
    row.descendants = rows.length - length;
    durationMs = Math.max(durationMs, row.startsAt + span.duration_ms);
    return row;
  }
  for (const root of children.get(null) ?? []) visit(root);
  return { rows, durationMs };
}

/** With a search, the rows that match and those above them. Else all but those in a folded span. */
export function visibleRows(rows: SpanRow[], folded: ReadonlySet<string>, search: string): SpanRow[] {
  const wanted = search.trim().toLowerCase();
  if (wanted) {
    const shown = new Set<SpanRow>();
    for (const row of rows) {
      const { name, node, status, error } = row.span;
      if (!`${name} ${node ?? ''} ${status} ${error ?? ''}`.toLowerCase().includes(wanted)) continue;
      for (let above: SpanRow | undefined = row; above && !shown.has(above); above = above.parent) shown.add(above);
    }
    return rows.filter((row) => shown.has(row));
  }
  const visible: SpanRow[] = [];
  for (let index = 0, row = rows[0]; row; row = rows[++index]) {
    visible.push(row);
    if (folded.has(row.span.id)) index += row.descendants;
  }
  return visible;
}

/** A span's name is its kind and then its path or its tool. The tree shows the path, so a row needs only its end. */
export function labelOf({ name, node }: Span): { title: string; kind: string } {
  const [kind = '', ...rest] = name.split(' ');
  const subject = rest.join(' ');
  if (node === null) return { title: subject, kind };
  const title = node.slice(node.lastIndexOf('/') + 1);
  return { title: /^\d+$/.test(title) ? `#${title}` : title, kind: subject === node ? kind : subject };
}
