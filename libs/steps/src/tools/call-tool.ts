import { GearboxError, isWhitelisted, type Json, type ToolCallInput, withOverrides } from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import type { ToolClient } from '@gearbox/tools';
import { accessTo } from './access';
import { checkArguments } from './check-arguments';

export async function callTool(
  client: ToolClient,
  input: ToolCallInput,
  context: StepContext,
  { onlyReads = false } = {},
): Promise<Json> {
  const { access, today } = await accessTo(input.server, context);
  if (!isWhitelisted(access.server, input.tool) || !isWhitelisted(today, input.tool))
    throw new GearboxError(
      'unknown_tool',
      `"${input.tool}" is not on the tool_whitelist of MCP server ${input.server}.`,
    );

  return client.callTool(access, {
    name: input.tool,
    arguments: input.arguments,
    meta: { idempotency_key: context.idempotencyKey, traceparent: context.traceparent },
    check: (described) => {
      const tool = withOverrides(access.server, described);
      checkArguments(input.server, tool, input.arguments);
      return { idempotent: onlyReads || (tool.idempotent && withOverrides(today, described).idempotent) };
    },
    markSent: () => context.markSent(),
    onProgress: (done, total) => context.emitProgress(done, total),
    warn: (message) => context.warn(message),
  });
}
