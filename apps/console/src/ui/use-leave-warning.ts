import { useEffect } from 'react';

/** Has the browser ask before the tab is closed or reloaded. */
export function useLeaveWarning(hasUnsavedWork: boolean): void {
  useEffect(() => {
    if (!hasUnsavedWork) return;
    const stop = new AbortController();
    addEventListener('beforeunload', (event) => event.preventDefault(), stop);
    return () => stop.abort();
  }, [hasUnsavedWork]);
}
