import { useEffect } from 'react';
import { t } from '../i18n/t';

let guarded: string | undefined;

// Added before the router's own listener, so that it can keep the router from hearing of it.
addEventListener('popstate', (event) => {
  if (guarded === undefined || confirm(t('What you entered here has not been saved. Leave anyway?'))) return;
  event.stopImmediatePropagation();
  history.pushState(null, '', guarded);
});

/** Has the browser ask before the tab is closed or reloaded, and before its Back button leaves the page. */
export function useLeaveWarning(hasUnsavedWork: boolean): void {
  useEffect(() => {
    if (!hasUnsavedWork) return;
    const stop = new AbortController();
    addEventListener('beforeunload', (event) => event.preventDefault(), stop);
    guarded = location.href;
    return () => {
      stop.abort();
      guarded = undefined;
    };
  }, [hasUnsavedWork]);
}
