import type { ReactNode } from 'react';

/** An address that came from a model or a document. Anything but a web or mail address stays text. */
export function ExternalLink({ href, children }: { href?: string | null; children: ReactNode }): ReactNode {
  if (!href || !/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a className="link" href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}
