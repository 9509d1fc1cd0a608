import fc from 'fast-check';
import { withObjectRoot } from './schemas';
import { WireNames } from './wire-names';

test('tool names become valid and distinct, map back, and do not depend on their order', () => {
  const name = fc
    .array(fc.constantFrom('a', '.', '_', '1', '搜', 'x'.repeat(40)), { minLength: 1, maxLength: 4 })
    .map((parts) => parts.join(''));
  fc.assert(
    fc.property(fc.uniqueArray(name, { minLength: 1, maxLength: 40, size: 'max' }), (names) => {
      const [map, reversed] = [new WireNames(names), new WireNames(names.toReversed())];
      for (const own of names) {
        const wire = map.toWire(own);
        expect(wire).toMatch(/^[A-Za-z_][\w-]{0,63}$/);
        expect([map.fromWire(wire), reversed.toWire(own)]).toEqual([own, wire]);
      }
    }),
    { seed: 4 },
  );
});

test('a tool that is no longer on offer does not take the name of one that is', () => {
  const names = new WireNames(['a_b']);
  expect(names.toWire('a.b')).not.toBe('a_b');
  expect(names.fromWire('a_b')).toBe('a_b');
});

describe("a tool's schema", () => {
  const $defs = { place: { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] } };

  test('keeps its definitions and nested references', () => {
    const schema = { type: 'object', properties: { to: { $ref: '#/$defs/place' } }, required: ['to'], $defs };
    expect(withObjectRoot(schema)).toEqual(schema);
  });

  test('gets an object root in place of nothing, a reference or alternatives', () => {
    expect(withObjectRoot({})).toEqual({ type: 'object', properties: {} });
    expect(withObjectRoot({ $ref: '#/$defs/place', $defs })).toEqual({ ...$defs.place, $defs });
    expect(
      withObjectRoot({ oneOf: [{ $ref: '#/$defs/place' }, { properties: { city: { type: 'null' }, id: {} } }], $defs }),
    ).toEqual({
      type: 'object',
      properties: { city: { anyOf: [{ type: 'string' }, { type: 'null' }] }, id: {} },
      $defs,
    });
  });
});
