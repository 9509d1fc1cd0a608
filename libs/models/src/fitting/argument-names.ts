import {
  asText,
  type ChatRequest,
  isJsonObject,
  type Json,
  type JsonObject,
  mapSchemas,
  pointerKey,
  type ToolCall,
  type ToolSpec,
} from '@gearbox/contracts';
import { unescape } from 'node:querystring';
import type { OptionalFields } from './optional-fields';
import { membersOf } from './schemas';
import { isPlainName, WireNames } from './wire-names';

type Arguments = ToolCall['arguments'];

const renamed = (value: Arguments, rename: (name: string) => string): Arguments =>
  isJsonObject(value)
    ? Object.fromEntries(Object.entries(value).map(([name, member]) => [rename(name), member]))
    : value;

/** Zod writes a type that two arguments share as a reference to the first. */
function withRenamedReference(schema: JsonObject, names: WireNames): JsonObject {
  if (typeof schema.$ref !== 'string') return schema;
  const toWire = (part: string): string => names.toWire(pointerKey(unescape(part)));
  return { ...schema, $ref: schema.$ref.replace(/(?<=^#\/properties\/)[^/]+/, toWire) };
}

/** Anthropic refuses arguments with names such as `$top` or `订单号`. A model that has done so sees plain ones. */
export class ArgumentNames {
  private readonly byTool = new Map<string, WireNames>();

  constructor({ tools = [] }: ChatRequest, fields: OptionalFields) {
    for (const tool of tools) {
      const names = Object.keys(membersOf(tool.input_schema.properties));
      if (!names.every(isPlainName) && !fields.allows('any_argument_name'))
        this.byTool.set(tool.name, new WireNames(names));
    }
  }

  toWire(request: ChatRequest): ChatRequest {
    if (this.byTool.size === 0) return request;
    return {
      ...request,
      tools: request.tools?.map((tool) => this.fitTool(tool)),
      messages: request.messages.map((message) =>
        message.role === 'assistant'
          ? { ...message, tool_calls: message.tool_calls?.map((call) => this.fitCall(call)) }
          : message,
      ),
    };
  }

  fromWire(tool: string, given: Arguments): Arguments {
    const names = this.byTool.get(tool);
    return names ? renamed(given, (name) => names.fromWire(name)) : given;
  }

  private fitCall(call: ToolCall): ToolCall {
    const names = this.byTool.get(call.tool_name);
    return names ? { ...call, arguments: renamed(call.arguments, (name) => names.toWire(name)) } : call;
  }

  private fitTool(tool: ToolSpec): ToolSpec {
    const names = this.byTool.get(tool.name);
    if (!names) return tool;
    const properties = Object.entries(membersOf(tool.input_schema.properties)).map(([name, schema]): [string, Json] => [
      names.toWire(name),
      // The name may be all that says what an argument is for.
      isPlainName(name) || !isJsonObject(schema) ? schema : { title: name, ...schema },
    ]);
    const { required } = tool.input_schema;
    const input_schema = {
      ...tool.input_schema,
      properties: Object.fromEntries(properties),
      ...(Array.isArray(required) && { required: required.map((name) => names.toWire(asText(name))) }),
    };
    return { ...tool, input_schema: mapSchemas(input_schema, (schema) => withRenamedReference(schema, names)) };
  }
}
