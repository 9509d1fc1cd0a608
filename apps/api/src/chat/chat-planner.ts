import type { Caller } from '@gearbox/catalog';
import {
  type ChatMessage,
  GearboxError,
  type Graph,
  type Json,
  type JsonObject,
  type UiChat,
  type UiMessage,
} from '@gearbox/contracts';
import { type Engine, graphPlanner, type Planner } from '@gearbox/runs';
import { conversationIn, inputFieldsOf, takesText } from '../gateway/app-request';

const textOf = ({ parts }: UiMessage): string =>
  parts.flatMap(({ type, text }) => (type === 'text' && text ? [text] : [])).join('\n\n');

const filesOf = ({ parts }: UiMessage): { url: string; name?: string }[] =>
  parts.flatMap(({ type, url = '', filename }) => (type === 'file' ? { url, name: filename } : []));

function messageOf(message: UiMessage): ChatMessage {
  const [{ role }, text] = [message, textOf(message)];
  if (role !== 'user') return { role, content: text };
  return {
    role,
    content: [{ type: 'text', text }, ...filesOf(message).map((file) => ({ type: 'file' as const, ...file }))],
  };
}

/** The text goes to the field that the app reads and that is not `given` already. It is never read as JSON. */
function inputWith(graph: Graph, text: string, given: JsonObject): Json {
  const fields = inputFieldsOf(graph);
  if (fields.length === 0 && Object.keys(given).length === 0) return text;
  const open = fields.filter((name) => !Object.hasOwn(given, name));
  const field = open.find(takesText) ?? (open.length > 1 ? undefined : (open[0] ?? 'message'));
  if (field) return { ...given, [field]: text };
  throw new GearboxError(
    'invalid_request',
    `This app's input has the fields ${open.join(', ')}. Give all but one in "input".`,
  );
}

/** The run that answers the last of `useChat`'s messages. */
export function chatPlanner(
  engine: Engine,
  caller: Caller,
  app: string,
  { id, messages, input, user, metadata }: UiChat,
): Planner {
  const last = messages.at(-1) as UiMessage;
  if (last.role !== 'user') throw new GearboxError('invalid_request', 'The last of "messages" must be a user\'s.');
  const inputFor = (graph: Graph): Json => inputWith(graph, textOf(last), { ...input, ...caller.token?.input });
  if (caller.role !== 'public' || caller.token) {
    const stored = graphPlanner(engine, caller, { app, conversation: id, user, metadata }, inputFor);
    return async (snapshot, runId) => ({
      ...(await stored(snapshot, runId)),
      said: textOf(last),
      attachments: filesOf(last),
    });
  }

  if (!caller.key?.apps) throw new GearboxError('forbidden', 'A public key chats only with the "apps" that it names.');
  if (user !== undefined || input) throw new GearboxError('forbidden', 'A public key may not set "user" or "input".');
  // Every visitor holds this key and could choose another's id, so the history is the one that the visitor sends.
  const { attachments, earlierTurns } = conversationIn({ messages: messages.map(messageOf) });
  const planner = graphPlanner(engine, caller, { app, metadata }, inputFor);
  return async (snapshot, runId) => ({ ...(await planner(snapshot, runId)), attachments, earlierTurns });
}
