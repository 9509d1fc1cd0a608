import { type Json, type JsonObject, parseJson } from '@gearbox/contracts';
import { schemaMismatch, withDefaults } from './json-schema';

test('a pattern may escape any punctuation beside a class of letters', () => {
  expect(schemaMismatch({ pattern: String.raw`^[\p{L}\_\-]+\@x$` }, 'Zoë_-@x')).toBeUndefined();
  expect(schemaMismatch({ pattern: String.raw`^\p{L}\@x$` }, 'p{L}@x')).toContain('must match');
});

test.each([
  [String.raw`^[\p{L}\d-.]{2,5}$`, 'ë-1.'],
  ['(?i)^[a-c]+$', 'aBC'],
  [String.raw`\A(?P<code>\p{L}+)\\A\z`, String.raw`ëa\A`],
  [String.raw`^[.-\p{L}]+$`, 'ë-.'],
  [String.raw`^{\p{L}{2}}$`, '{ëa}'],
  [String.raw`^[a-c]-\d\u{1F600}$`, 'b-1😀'],
  [String.raw`^\\p{2}]$`, String.raw`\pp]`],
])('the pattern %s reads as in other languages', (pattern, text) => {
  expect(schemaMismatch({ pattern }, text)).toBeUndefined();
  expect(schemaMismatch({ pattern }, `${text}!`)).toContain('must match');
});

test('a pattern is refused if its class of letters cannot be kept', () => {
  expect(() => schemaMismatch({ pattern: String.raw`\h\p{L}` }, 'a')).toThrow('Invalid escape');
});

test.each(['constructor', 'toString'])('an object has a field "%s" only if it is given one', (name) => {
  expect(schemaMismatch({ properties: { [name]: { type: 'string' } } }, {})).toBeUndefined();
  expect(schemaMismatch({ required: [name] }, {})).toContain('must have required property');
  expect(schemaMismatch({ required: [name] }, { [name]: 'given' })).toBeUndefined();
});

test('a number too large for a double is no number', () =>
  expect(schemaMismatch({ type: 'number' }, parseJson('1e999') as Json)).toBe('must be number'));

test('a schema that is a part of itself is refused', () =>
  expect(() => schemaMismatch({ allOf: [{ $ref: '#' }] }, 1)).toThrow('refers to itself without end'));

test.each([
  [0.01, 19.99, 19.991],
  [0.01, -98765432109.07, 98765432109.075],
  [0.1, 0.3, 0.35],
  [1e-8, 7e-8, 7e-9],
  [0.25, 1e21, 0.3],
  [5, 0, 12],
])('a multiple of %d is %d, and not %d', (multipleOf, fits, misfits) => {
  expect(schemaMismatch({ multipleOf }, fits)).toBeUndefined();
  expect(schemaMismatch({ multipleOf }, misfits)).toBe(`must be multiple of ${multipleOf}`);
});

test.each<[JsonObject, Json, Json]>([
  [{ minimum: 0, exclusiveMinimum: true }, 0.5, 0],
  [{ maximum: 9, exclusiveMaximum: false }, 9, 10],
  [{ items: { maximum: 9, exclusiveMaximum: true } }, [8], [9]],
  [{ id: 'order', type: 'string' }, 'a', 1],
  [{ items: [{ type: 'string' }, { $ref: '#/properties/field/items/0' }] }, ['a', 'b', 1], ['a', 1]],
  [{ items: [{ type: 'string' }], additionalItems: false }, ['a'], ['a', 'b']],
  [{ nullable: true, anyOf: [{ type: 'string' }] }, null, 1],
  [{ nullable: true, type: 'string', enum: ['a'] }, null, 'b'],
  [{ nullable: true, items: [{ type: 'string' }, { $ref: '#/properties/field/items/0' }] }, null, ['a', 1]],
  [{ nullable: false, type: ['string', 'null'] }, null, 1],
  [{ nullable: false, enum: ['a'] }, 'a', null],
  [{ properties: { nullable: { const: { nullable: true } } } }, { nullable: { nullable: true } }, { nullable: {} }],
])('%j is read whichever draft its schema names', (field, fits, misfits) => {
  const drafts = ['http://json-schema.org/draft-04/schema#', 'https://json-schema.org/draft/2019-09/schema'];
  for (const named of [{}, ...drafts.map(($schema) => ({ $schema }))]) {
    const schema = { ...named, properties: { field } };
    expect(schemaMismatch(schema, { field: fits })).toBeUndefined();
    expect(schemaMismatch(schema, { field: misfits })).toContain('must');
  }
});

test('a field that may be null keeps its default, and those of its own fields', () => {
  const size = { nullable: true, allOf: [{ enum: ['S'] }], default: 'S' };
  const properties = { box: { nullable: true, properties: { size } } };
  expect(withDefaults({ properties }, { box: {} })).toEqual({ box: { size: 'S' } });
});
