import type { ToolJobs } from '@gearbox/contracts';
import type { Steps } from '@gearbox/graph';
import type { ToolClient } from '@gearbox/tools';
import { accessTo } from './access';
import { runBuiltin } from './builtin';
import { callTool } from './call-tool';

export function toolSteps(client: ToolClient): Steps<keyof ToolJobs> {
  return {
    tool: (input, context) => callTool(client, input, context),
    builtin: (input, context) => runBuiltin(client, input, context),
    discover: async ({ server }, context) => client.listTools((await accessTo(server, context)).access),
  };
}
