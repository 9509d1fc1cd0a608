import { setFlagsFromString } from 'node:v8';

/** Fits V8 to work whose objects live for one step or one request. docs/performance.md says what each flag gives. */
export function tuneV8(): void {
  // They outlive one collection while they wait for Redis, from which V8 would conclude that their like live long.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // With memory to spare, V8 lets garbage grow to three times what is alive.
  setFlagsFromString('--heap-growing-percent=50');
  // Little survives a young collection, so threads would cost more to wake than they take over.
  setFlagsFromString('--no-parallel-scavenge');
  // Node 20 has no tier between its slow code and its fast code, and is late to make the fast.
  if (process.versions.node.startsWith('20.')) setFlagsFromString('--interrupt-budget=20000');
}
