import { Upload } from 'lucide-react';
import { type ReactNode, useRef } from 'react';
import { Button } from './button';

interface FileButtonProps {
  accept: string;
  multiple?: boolean;
  tone?: 'primary';
  onFiles: (files: [File, ...File[]]) => void;
  children: ReactNode;
}

export function FileButton({ accept, multiple, tone, onFiles, children }: FileButtonProps): ReactNode {
  const input = useRef<HTMLInputElement>(null);
  return (
    <>
      <Button icon={Upload} tone={tone} onClick={() => input.current?.click()}>
        {children}
      </Button>
      <input
        ref={input}
        type="file"
        hidden
        accept={accept}
        multiple={multiple}
        onChange={({ target }) => {
          const [first, ...rest] = target.files ?? [];
          // Otherwise choosing the same file again would be no change.
          target.value = '';
          if (first) onFiles([first, ...rest]);
        }}
      />
    </>
  );
}
