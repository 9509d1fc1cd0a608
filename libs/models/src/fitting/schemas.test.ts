import type { JsonObject } from '@gearbox/contracts';
import type { OptionalFields } from './optional-fields';
import { inCurrentDraft } from './schemas';

test('tuples inside tuples are each described once', () => {
  let schema: JsonObject = { type: 'string' };
  for (let depth = 0; depth < 8; depth++) schema = { type: 'array', items: [schema] };
  const fitted = inCurrentDraft(schema, { allows: () => true } as unknown as OptionalFields);
  expect(JSON.stringify(fitted).match(/Its items/g)).toHaveLength(8);
});
