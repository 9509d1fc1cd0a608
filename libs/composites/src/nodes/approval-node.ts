import { survivesNo } from '@gearbox/graph';
import { approval } from '../approval/approval';
import { renderText } from '../graph/prompt';
import type { NodeType } from './node-type';

export const approvalNode: NodeType<'approval'> = {
  check: ({ groups }, checker) => checker.approval({ groups }),
  task(node, ready) {
    const { groups, timeout_seconds, on_error } = node;
    const onNo = on_error === 'continue' ? 'error' : survivesNo(node) ? 'decision' : undefined;
    return approval.task({ prompt: renderText(ready, 'prompt') ?? '', groups, timeout_seconds, onNo });
  },
  // Its own wait keeps the time, as running out of it is a no.
  timeout: () => ({}),
};
