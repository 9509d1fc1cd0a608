import { ApiError, RunProgress } from '@gearbox/sdk';
import { useEffect, useState } from 'react';
import { useSession } from './session';

const PAINT_MS = 40;
const RECONNECT_MS = 2000;

export interface FollowedRun {
  /** Changed in place. The object that holds it is new after each change. */
  progress: RunProgress;
  error?: Error;
}

/** Folds a run's events from its first, so that a page that was just loaded misses nothing. */
export function useRunProgress(id: string | undefined): FollowedRun {
  const { client } = useSession();
  const [followed, setFollowed] = useState<FollowedRun & { id?: string }>();
  const [idle] = useState(() => ({ progress: new RunProgress() }));

  useEffect(() => {
    if (!id) return;
    const stop = new AbortController();
    const progress = new RunProgress();
    let after = '0';
    let painting: number | undefined;
    let reconnecting: number | undefined;

    function paint(error?: Error): void {
      clearTimeout(painting);
      painting = undefined;
      setFollowed({ id, progress, error });
    }
    async function follow(runId: string): Promise<void> {
      try {
        for await (const event of client.runs.events(runId, { after, signal: stop.signal })) {
          progress.apply(event);
          after = event.id;
          painting ??= window.setTimeout(paint, PAINT_MS);
        }
        paint();
      } catch (error) {
        if (stop.signal.aborted) return;
        paint(error as Error);
        // A run outlives any outage, so only a refusal ends the watch.
        const isRefused = error instanceof ApiError && error.problem.status < 500 && error.problem.status !== 429;
        if (!isRefused) reconnecting = window.setTimeout(() => void follow(runId), RECONNECT_MS);
      }
    }
    void follow(id);
    return () => {
      stop.abort();
      clearTimeout(painting);
      clearTimeout(reconnecting);
    };
  }, [client, id]);

  return followed && followed.id === id ? followed : idle;
}
