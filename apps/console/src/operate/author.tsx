import { everyItem } from '@gearbox/sdk';
import type { ReactNode } from 'react';
import { useRead } from '../session/queries';
import { useSession } from '../session/session';

/** A key, by its name where it has one and the reader may list keys. */
export function Author({ id }: { id: string | null }): ReactNode {
  const { may } = useSession();
  const keys = useRead(['keys'], (client, options) => everyItem((page) => client.keys.list(page, options)), {
    enabled: may.configure,
  });
  return <span title={id ?? undefined}>{keys.data?.find((key) => key.id === id)?.name ?? id}</span>;
}
