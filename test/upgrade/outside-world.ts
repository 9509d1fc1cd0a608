import { TestMcpServer } from '../doubles/mcp-server';
import { type ModelReply, type ModelRequest, ModelServer } from '../doubles/model-server';
import { gate } from '../support/gate';
import { call, resultsIn, systemOf, toolsIn, wholeText } from '../support/turns';

/** A stored catalog names its servers' addresses, so these never change. They lie below the ports that systems hand out. */
const PORTS = { model: 24_711, shop: 24_712, late: 24_713 };

/** A call whose text has this word waits until the world is released. */
export const HOLD = 'HOLD';

const PLAN = [
  { id: 'look', goal: 'Look the order up', tool: 'lookup', arguments: { id: 'plan' }, expected_output: 'the order' },
  { id: 'write', goal: `Write it up ${HOLD}`, depends: ['look'], expected_output: 'a text' },
];

const SEARCH_PLAN = [
  { id: 'find', goal: 'Find it', tool: 'search_knowledge', arguments: { query: 'leave' }, expected_output: 'passages' },
];

/** The reply depends on the request alone, so that it is the same before and after an upgrade. */
function replyTo(request: ModelRequest): { reply: string | ModelReply; isHeld: boolean } {
  const { prompt } = request;
  const system = systemOf(request);
  const results = resultsIn(request);
  const held = (reply: string | ModelReply, isHeld = true) => ({ reply, isHeld });
  if (system.startsWith('Summarise')) return held('A summary.', prompt.includes(HOLD));
  if (prompt.startsWith('Write the arguments')) return held('{"id": "filled"}');
  if (prompt.startsWith('That answer cannot be used')) return held('{"mended": true}');
  if (prompt === 'Spell it') return held('{"mended": "word"}', false);
  if (system === 'verbose' && toolsIn(request).length > 0)
    return held(call('lookup', { id: HOLD, note: 'word '.repeat(results.length === 0 ? 5000 : 56_000) }), false);
  if (system === 'searcher') return held(JSON.stringify(SEARCH_PLAN));
  if (prompt.includes('Result of subtask find')) return held(prompt);
  if (prompt.includes('Plan this task')) return held(JSON.stringify(PLAN), false);
  if (system === 'debater') return held('An opinion.', prompt.includes('Your last answer'));
  if (system === 'second in line') return held('The second word.');
  if (system.startsWith('call ') && toolsIn(request).length > 0) {
    const [, tool = '', id] = system.split(' ');
    if (tool === 'search_knowledge' && results.length === 0) return held(call(tool, { query: id }));
    return results.length === 0 ? held(call(tool, { id }), false) : held(`Done: ${results.join()}`, tool === 'lookup');
  }
  const turns = request.body.messages.filter(({ role }) => role === 'assistant').length;
  return held(`After ${turns} turns: ${prompt.slice(0, 40)}`, wholeText(request).includes(HOLD));
}

/** The model vendor and the MCP servers that a fixture's runs talk to. */
export async function startOutsideWorld() {
  const { opened, open } = gate();
  const inputSchema = { properties: { id: { type: 'string' } }, required: ['id'] };
  const annotations = { readOnlyHint: true };
  const tools = {
    pay: { inputSchema, handler: ({ id }: Record<string, unknown>) => ({ paid: id }) },
    lookup: { inputSchema, annotations, handler: ({ id }: Record<string, unknown>) => ({ found: id }) },
    slow: { inputSchema, annotations, handler: ({ id }: Record<string, unknown>) => opened.then(() => ({ slow: id })) },
    lost: { inputSchema, handler: () => opened.then(() => 'too late') },
  };
  const [model, shop, late] = await Promise.all([
    ModelServer.start(PORTS.model),
    TestMcpServer.start({ tools, port: PORTS.shop }),
    TestMcpServer.start({ tools, port: PORTS.late }),
  ]);
  const world = {
    model,
    shop,
    late,
    holdsEmbeddings: false,
    release: open,
    stop: () => Promise.all([model.stop(), shop.stop(), late.stop()]),
  };
  model.reply = async (request) => {
    const { reply, isHeld } = replyTo(request);
    if (isHeld) await opened;
    return reply;
  };
  model.embed = () => (world.holdsEmbeddings ? opened : undefined);
  return world;
}

export type OutsideWorld = Awaited<ReturnType<typeof startOutsideWorld>>;
