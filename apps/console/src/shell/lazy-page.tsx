import { type ComponentType, type ReactNode, useEffect, useState } from 'react';

/** A page whose code is fetched when it is first shown. React's `lazy` would hold it back for 300 ms behind its fallback. */
export function lazyPage<Name extends string>(
  load: () => Promise<Record<Name, ComponentType>>,
  name: Name,
): ComponentType {
  let known: ComponentType | undefined;
  return function LazyPage(): ReactNode {
    const [{ Page, error }, setLoaded] = useState<{ Page?: ComponentType; error?: Error }>({ Page: known });
    useEffect(() => {
      if (Page) return;
      load().then(
        (module) => setLoaded({ Page: (known = module[name]) }),
        (fault: Error) => setLoaded({ error: fault }),
      );
    }, [Page]);
    if (error) throw error;
    return Page && <Page />;
  };
}
