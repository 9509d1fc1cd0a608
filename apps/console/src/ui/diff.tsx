import type { ReactNode } from 'react';

const KINDS: Record<string, string> = { '+': 'added', '-': 'removed', '@': 'place', '\\': 'place' };

export function Diff({ patch }: { patch: string }): ReactNode {
  return (
    <pre className="diff" tabIndex={0}>
      {patch
        .trimEnd()
        .split('\n')
        .map((line, index) => (
          <span key={index} data-line={KINDS[line.charAt(0)]}>
            {line}
            {'\n'}
          </span>
        ))}
    </pre>
  );
}
