import { schemaMismatch } from './json-schema';

test.each(['constructor', 'toString'])('an object has a field "%s" only if it is given one', (name) => {
  expect(schemaMismatch({ properties: { [name]: { type: 'string' } } }, {})).toBeUndefined();
  expect(schemaMismatch({ required: [name] }, {})).toContain('must have required property');
  expect(schemaMismatch({ required: [name] }, { [name]: 'given' })).toBeUndefined();
});
