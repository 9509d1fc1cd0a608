import { Check, Copy, LoaderCircle, type LucideIcon } from 'lucide-react';
import { type ComponentProps, type ReactNode, useState } from 'react';
import { t } from '../i18n/t';
import { toast } from './toast';

interface ButtonProps extends ComponentProps<'button'> {
  tone?: 'primary' | 'danger' | 'quiet';
  icon?: LucideIcon;
  isBusy?: boolean;
}

export function Button({
  tone,
  icon: Icon,
  isBusy,
  disabled,
  children,
  className = '',
  ...rest
}: ButtonProps): ReactNode {
  return (
    <button type="button" className={`button ${className}`} data-tone={tone} disabled={disabled || isBusy} {...rest}>
      {isBusy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children !== undefined && <span>{children}</span>}
    </button>
  );
}

export function IconButton({
  label,
  className = '',
  ...rest
}: ButtonProps & { icon: LucideIcon; label: string }): ReactNode {
  return <Button className={`icon-button ${className}`} aria-label={label} title={label} {...rest} />;
}

export function CopyButton({ text }: { text: string }): ReactNode {
  const [isCopied, setCopied] = useState(false);
  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setCopied(true);
      setTimeout(() => setCopied(false), 1500);
    } catch {
      // There is no clipboard on a page served over plain HTTP from another machine.
      toast(t('The browser does not allow copying here. Select the text instead.'), 'warning');
    }
  }
  return <IconButton icon={isCopied ? Check : Copy} label={t('Copy')} onClick={() => void copy()} />;
}
