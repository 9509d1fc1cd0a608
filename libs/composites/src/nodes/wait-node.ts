import { GearboxError, type Json, LIMITS, signalNameSchema, stringifyJson } from '@gearbox/contracts';
import { z } from 'zod';
import { renderText } from '../graph/prompt';
import { awaitSignal, sleep } from '../waiting/waiting';
import type { NodeType } from './node-type';

const timeSchema = z.iso.datetime({ offset: true });

function refuse(field: string, wanted: string, value: Json): never {
  throw new GearboxError(
    'invalid_expression',
    `"${field}" must be ${wanted}, not ${stringifyJson(value).slice(0, 100)}.`,
  );
}

const READERS = {
  seconds: (value: Json): number =>
    typeof value === 'number' && value >= 0 && value <= LIMITS.waitSeconds
      ? value
      : refuse('seconds', 'a number from 0 up to a year', value),
  until(value: Json): number {
    const text = timeSchema.safeParse(typeof value === 'string' && value.toUpperCase().replace(' ', 'T')).data;
    if (!text) refuse('until', 'a time with its offset, such as 2027-01-31T09:00:00Z', value);
    if (Date.parse(text) > Date.now() + LIMITS.waitSeconds * 1000) refuse('until', 'within a year', value);
    return Date.parse(text);
  },
  signal: (value: Json): string =>
    signalNameSchema.safeParse(value).data ??
    refuse('signal', 'a name of up to 200 characters other than "." and ".."', value),
};
const FIELDS = Object.keys(READERS) as (keyof typeof READERS)[];

export const waitNode: NodeType<'wait'> = {
  check(node, checker) {
    const [field, ...others] = FIELDS.filter((name) => node[name] !== undefined);
    if (!field || others.length > 0)
      return checker.report('invalid_node', 'A wait takes one of "seconds", "until" and "signal".');
    if (node.schema && field !== 'signal') checker.report('invalid_node', '"schema" goes only with "signal".');
    if (!String(node[field]).includes('{{')) checker.attempt(() => READERS[field](node[field] as Json));
    checker.schema(node.schema);
  },

  task({ schema, timeout_seconds: seconds = LIMITS.approvalSeconds }, ready) {
    const { compiled, values } = ready;
    const { templates } = compiled;
    if (templates.seconds)
      return sleep.task({ until: Date.now() + Math.ceil(READERS.seconds(templates.seconds.render(values)) * 1000) });
    if (templates.until) return sleep.task({ until: READERS.until(templates.until.render(values)) });
    return awaitSignal.task({ name: READERS.signal(renderText(ready, 'signal') ?? ''), seconds, schema });
  },

  outputSchema: ({ schema }) => schema,
  timeout: (timeoutMs, { kind }) => (kind === sleep.kind ? { timeoutMs } : {}),
};
