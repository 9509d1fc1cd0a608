import type { Steps } from '@gearbox/graph';
import { Readers } from '@gearbox/knowledge';
import { ModelGateway } from '@gearbox/models';
import type { Platform } from '@gearbox/platform';
import { Sandbox, ToolClient } from '@gearbox/tools';
import { PromptFiles } from './files/prompt-files';
import { readFilesStep } from './files/read-files';
import { lendFileBytes } from './files/tool-files';
import { knowledgeSteps } from './knowledge';
import { modelSteps } from './models';
import { toolSteps } from './tools';

/** A handler for every kind of step. The type refuses a job that has none. */
export function openSteps(platform: Platform): { steps: Steps; close(): Promise<void> } {
  const gateway = new ModelGateway(platform);
  const tools = new ToolClient(platform);
  const sandbox = new Sandbox();
  const readers = new Readers(platform.settings, platform.blobs.mark);
  const { blobs } = platform;
  return {
    steps: {
      ...modelSteps(gateway, new PromptFiles(blobs)),
      ...toolSteps(tools, blobs),
      code: (call, context) =>
        lendFileBytes(blobs, call.input, context, (input) => sandbox.run({ ...call, input }, context)),
      record_test: (record, context) => context.recordTest(record).then(() => null),
      read_files: readFilesStep(blobs, readers),
      ...knowledgeSteps(platform, gateway, readers),
    },
    async close() {
      await Promise.all([tools.close(), sandbox.close()]);
    },
  };
}
