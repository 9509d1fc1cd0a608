import type { Json } from '@gearbox/contracts';
import { script } from '@gearbox/graph';
import { Memory, type MemoryOptions, type MemoryState } from '../memory/memory';
import { answerTask } from './structured';

/** One answer that follows a conversation, or that has more upstream data than may be sent as it is. */
export const answerWithMemory = script<MemoryOptions, Json, MemoryState>('with-memory', async (options, flow) => {
  if (!flow.memo) return { again: (await Memory.open(flow, options)).state };
  const { request } = new Memory(flow, options.request.model, options.cap, flow.memo);
  return flow.result('answer', answerTask({ ...options.request, ...request }), { speaks: 'final' });
});
