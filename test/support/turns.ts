import { type ModelReply, type ModelRequest, textOf } from '../doubles/model-server';

export const call = (name: string, args: object | string = {}): ModelReply => ({
  toolCalls: [{ name, arguments: args }],
});

const textsBy = (role: string) => (request: ModelRequest) =>
  request.body.messages.filter((message) => message.role === role).map(textOf);

export const resultsIn = textsBy('tool');
export const systemOf = (request: ModelRequest) => textsBy('system')(request).join();
export const wholeText = ({ body }: ModelRequest) => body.messages.map(textOf).join('\n');
export const toolsIn = ({ body }: ModelRequest) => (body.tools ?? []).map((tool) => tool.function.name);

/** A model that gives these replies in turn, and then answers with the results of its calls. */
export const inTurns =
  (...replies: ModelReply[]) =>
  (request: ModelRequest) =>
    replies[request.body.messages.filter((message) => message.tool_calls).length] ?? resultsIn(request).join(' | ');
