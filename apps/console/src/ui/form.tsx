import type { ReactNode } from 'react';

export function Form({
  onSubmit,
  className = '',
  children,
}: {
  onSubmit: () => void;
  className?: string;
  children: ReactNode;
}): ReactNode {
  return (
    <form
      className={`stack ${className}`}
      onSubmit={(event) => {
        event.preventDefault();
        event.stopPropagation();
        onSubmit();
      }}
    >
      {children}
    </form>
  );
}

export function Labelled({ label, help, children }: { label: string; help?: string; children: ReactNode }): ReactNode {
  return (
    <div className="field">
      <label className="field">
        <span className="field-label">{label}</span>
        {children}
      </label>
      {help && <small>{help}</small>}
    </div>
  );
}
