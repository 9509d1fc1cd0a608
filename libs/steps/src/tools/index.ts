import type { Json, ToolJobs } from '@gearbox/contracts';
import type { Steps } from '@gearbox/graph';
import type { BlobStore } from '@gearbox/platform';
import type { ToolClient } from '@gearbox/tools';
import { ResultFiles, withFileBytes } from '../files/tool-files';
import { accessTo } from './access';
import { runBuiltin } from './builtin';
import { callTool } from './call-tool';

export function toolSteps(client: ToolClient, blobs: BlobStore): Steps<keyof ToolJobs> {
  return {
    async tool(input, context) {
      const given = await withFileBytes(blobs, input.arguments, context);
      const call = { ...input, arguments: given.value };
      const beside: Json[] = [];
      const output = await callTool(client, call, context, {
        files: given.files,
        keepParts: (parts) => beside.push(...parts),
      });
      return new ResultFiles(context, input.tool).output(output, beside);
    },
    builtin: (input, context) => runBuiltin(client, input, context),
    discover: async ({ server }, context) => client.listTools((await accessTo(server, context)).access),
  };
}
