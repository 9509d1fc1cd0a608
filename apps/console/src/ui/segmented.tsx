import type { LucideIcon } from 'lucide-react';
import { type ReactNode, useId } from 'react';

interface SegmentedProps<Value> {
  label: string;
  value: Value;
  options: { value: Value; label: string; icon?: LucideIcon }[];
  onChange: (value: Value) => void;
}

/** Radio buttons underneath, so the arrow keys work. */
export function Segmented<Value extends string | number>({
  label,
  value,
  options,
  onChange,
}: SegmentedProps<Value>): ReactNode {
  const name = useId();
  return (
    <div className="segmented" role="radiogroup" aria-label={label}>
      {options.map(({ icon: Icon, ...option }) => (
        <label key={option.value}>
          <input type="radio" name={name} checked={option.value === value} onChange={() => onChange(option.value)} />
          {Icon && <Icon />}
          {option.label}
        </label>
      ))}
    </div>
  );
}
