import { workspaceOf } from '@gearbox/catalog';
import type { Tenant } from '@gearbox/contracts';
import { getHeapStatistics } from 'node:v8';
import { LARGEST_INLINE_BYTES } from '../store/large-values';
import type { MemoryShares } from '../store/memory-shares';
import type { JobData } from '../store/job-data';

/** A step's input is copied several times on its way out, so those of one workspace may take this part of the heap. */
const HEAP_PART = 1 / 32;
const INPUT_WAIT_MS = 250;
/** Time for the workspace's ended runs to leave Redis. A step waits only once, or runs that fill it could never end. */
const MEMORY_WAIT_MS = 2000;

/** Decides whether a step may begin now, so that one workspace fills neither this process nor Redis. */
export class Admission {
  private readonly mostBytes = getHeapStatistics().heap_size_limit * HEAP_PART;
  private readonly bytesUnderWay = new Map<string, number>();

  constructor(private readonly memory: MemoryShares) {}

  /** Gives how long the step must wait, or else the function to call once it has ended. */
  admit(tenant: Tenant, { wasPutBack }: JobData, inputBytes: number): number | (() => void) {
    const workspace = workspaceOf(tenant);
    if (!wasPutBack && this.memory.isOver(workspace, 'hold')) return MEMORY_WAIT_MS;
    const held = this.bytesUnderWay.get(workspace) ?? 0;
    // Small steps are bounded by the slots, and need not wait for large ones.
    if (inputBytes <= LARGEST_INLINE_BYTES) return () => {};
    if (held > 0 && held + inputBytes > this.mostBytes) return INPUT_WAIT_MS * (1 + 7 * Math.random());
    this.bytesUnderWay.set(workspace, held + inputBytes);
    return () => {
      const left = (this.bytesUnderWay.get(workspace) ?? 0) - inputBytes;
      if (left > 0) this.bytesUnderWay.set(workspace, left);
      else this.bytesUnderWay.delete(workspace);
    };
  }
}
