import { type Json, parseJson } from '@gearbox/contracts';
import { schemaMismatch } from './json-schema';

test.each(['constructor', 'toString'])('an object has a field "%s" only if it is given one', (name) => {
  expect(schemaMismatch({ properties: { [name]: { type: 'string' } } }, {})).toBeUndefined();
  expect(schemaMismatch({ required: [name] }, {})).toContain('must have required property');
  expect(schemaMismatch({ required: [name] }, { [name]: 'given' })).toBeUndefined();
});

test('a number too large for a double is no number', () =>
  expect(schemaMismatch({ type: 'number' }, parseJson('1e999') as Json)).toBe('must be number'));
