import {
  type Api,
  GearboxError,
  isWhitelisted,
  type Json,
  type ToolCallInput,
  type ToolSource,
  unansweredInTest,
  withOverrides,
} from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import type { ToolClient, ToolRequest } from '@gearbox/tools';
import { accessTo, pinnedAccess } from './access';
import { checkArguments } from './check-arguments';

export async function callTool(
  client: ToolClient,
  { server, tool: name, arguments: args }: ToolCallInput,
  context: StepContext,
  { onlyReads = false, keepParts, files }: { onlyReads?: boolean } & Pick<ToolRequest, 'keepParts' | 'files'> = {},
): Promise<Json> {
  function requestTo(kind: string, pinned: ToolSource, today: ToolSource): ToolRequest {
    if (!isWhitelisted(pinned, name) || !isWhitelisted(today, name))
      throw new GearboxError('unknown_tool', `"${name}" is not on the tool_whitelist of ${kind} ${server}.`);
    return {
      name,
      arguments: args,
      files,
      meta: { idempotency_key: context.idempotencyKey, traceparent: context.traceparent },
      check: async (described) => {
        const tool = withOverrides(pinned, described);
        await checkArguments(server, tool, args, context);
        const now = withOverrides(today, described);
        if (context.isTest && !onlyReads && !(tool.read_only && now.read_only))
          throw unansweredInTest(`${server}.${name}`);
        return { idempotent: onlyReads || (tool.idempotent && now.idempotent) };
      },
      markSent: (isRepeatable) => (isRepeatable ? context.markRepeatable() : context.markSent()),
      onProgress: (done, total) => context.emitProgress(done, total),
      keepParts,
      warn: (message) => context.warn(message),
    };
  }

  // The gears consult MCP servers alone, so that an API's write is never taken for a read.
  if (onlyReads || !context.snapshot.apis.has(server)) {
    const { access, today } = await accessTo(server, context);
    return client.callTool(access, requestTo('MCP server', access.server, today));
  }
  const { access, today } = await pinnedAccess<Api>(`API "${server}"`, ({ apis }) => apis.get(server), context);
  if (!today.operations.has(name)) throw new GearboxError('unknown_tool', `API ${server} has no operation "${name}".`);
  return client.callApi(access, requestTo('API', access.server, today));
}
