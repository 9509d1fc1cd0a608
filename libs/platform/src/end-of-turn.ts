let coming: Promise<void> | undefined;

/**
 * Resolves once this turn of the event loop has read all that had arrived. Those who wait for it go on in lockstep, each
 * function for all of them in a row, which is much faster than one after the other through code that outgrows the CPU's cache.
 */
export function endOfTurn(): Promise<void> {
  return (coming ??= new Promise((resolve) =>
    setImmediate(() => {
      coming = undefined;
      resolve();
    }),
  ));
}
