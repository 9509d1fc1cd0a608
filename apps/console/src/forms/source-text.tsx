import './forms.css';
import type { ReactNode } from 'react';

/** A whole definition as text. */
export function SourceText({
  label,
  text,
  onChange,
}: {
  label: string;
  text: string;
  onChange: (text: string) => void;
}): ReactNode {
  return (
    <textarea
      className="code source-text"
      aria-label={label}
      spellCheck={false}
      required
      value={text}
      onChange={(event) => onChange(event.target.value)}
    />
  );
}
