/** A scan is trusted for this many times as long as it took, so scanning never takes more than a small share of a core. */
const REST_FACTOR = 10;
const MAX_REST_MS = 5000;

/**
 * Gives the result of a recent `scan`, running it again when the last is old. Looking is surer than file events, which
 * do not cross container mounts or network shares.
 */
export function rescanning<T>(scan: () => Promise<T>): () => Promise<T> {
  let latest: Promise<T>;
  let trustedUntil = 0;
  return () => {
    const startedAt = performance.now();
    if (startedAt < trustedUntil) return latest;
    trustedUntil = Infinity;
    return (latest = scan().finally(() => {
      const now = performance.now();
      trustedUntil = now + Math.min((now - startedAt) * REST_FACTOR, MAX_REST_MS);
    }));
  };
}
