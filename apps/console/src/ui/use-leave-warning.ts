import { useEffect } from 'react';

export const warnOnLeaving = (event: BeforeUnloadEvent): void => event.preventDefault();

/** Has the browser ask before the tab is closed or reloaded. */
export function useLeaveWarning(hasUnsavedWork: boolean): void {
  useEffect(() => {
    if (!hasUnsavedWork) return;
    const stop = new AbortController();
    addEventListener('beforeunload', (event) => warnOnLeaving(event), stop);
    return () => stop.abort();
  }, [hasUnsavedWork]);
}
