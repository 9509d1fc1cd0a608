import { graphSchema } from '@gearbox/contracts';
import { graph } from '.';

const start = graph().llm('intent', { prompt: 'What does {{ input.text }} ask for?' });

test('the builder gives the graph that was written, and leaves earlier builders as they were', () => {
  const built = start
    .branch('big', { if: 'intent.total > 100', then: ['ok'] })
    .approval('ok', { prompt: 'Pay {{ intent.total }} for {{ size(input.items) }} items?' })
    .loop('lines', { each: 'input.items', depends: ['ok'], output: '{{ price }}' }, (round) =>
      round.tool('price', { tool: 'erp.price', arguments: { sku: '{{ item }}', for: ['{{ intent }}'] } }),
    )
    .build({ output: { lines: '{{ lines }}' }, answer: ['intent'] });

  expect(graphSchema.parse(built)).toMatchObject({
    nodes: [
      { id: 'intent', type: 'llm' },
      { then: ['ok'] },
      { type: 'approval' },
      { type: 'loop', depends: ['ok'], nodes: [{ id: 'price', tool: 'erp.price' }] },
    ],
    answer: ['intent'],
  });
  expect(start.build().nodes).toHaveLength(1);
});

// The type checker is what fails here, if one of these ever compiles.
test('a wrong id or field is a compile error', () => {
  const wrong = [
    // @ts-expect-error a dependency that does not exist
    start.llm('next', { prompt: 'p', depends: ['intnet'] }),
    // @ts-expect-error an id that is taken
    start.llm('intent', { prompt: 'p' }),
    // @ts-expect-error a field that the node does not have
    start.llm('next', { prompt: 'p', temprature: 1 }),
    // @ts-expect-error an arm that is never added
    start.branch('b', { if: 'true', then: ['ghost'] }).build(),
    // @ts-expect-error a template that names no node
    start.llm('next', { prompt: 'Go on from {{ intnet.text }}.' }).build(),
    // @ts-expect-error a condition that names no node
    start.llm('next', { prompt: 'p', when: "intnet == 'x'" }).build(),
    // @ts-expect-error an output that names no node
    start.build({ output: '{{ ghost }}' }),
    // @ts-expect-error a wrong id inside a loop
    start.loop('l', { each: 'input' }, (round) => round.llm('n', { prompt: '{{ ghost }}' })).build(),
  ];
  expect(wrong[3]).toMatchObject({ nodes: [{ id: 'intent' }, { then: ['ghost'] }] });
});
