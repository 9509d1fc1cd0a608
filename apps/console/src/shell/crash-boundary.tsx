import { TriangleAlert } from 'lucide-react';
import { Component, type ReactNode } from 'react';
import { t } from '../i18n/t';
import { Button } from '../ui/button';
import { Empty } from '../ui/page';

/** Also catches a page whose files are gone because Gearbox was upgraded. */
export class CrashBoundary extends Component<{ children: ReactNode }, { error?: Error }> {
  override state: { error?: Error } = {};

  static getDerivedStateFromError(error: Error): { error: Error } {
    return { error };
  }

  override render(): ReactNode {
    if (!this.state.error) return this.props.children;
    return (
      <Empty
        icon={TriangleAlert}
        title={t('This page could not be shown')}
        action={<Button onClick={() => location.reload()}>{t('Reload')}</Button>}
      >
        {this.state.error.message}
      </Empty>
    );
  }
}
