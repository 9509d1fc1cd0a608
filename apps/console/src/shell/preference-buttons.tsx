import { Languages, Moon, Sun } from 'lucide-react';
import type { ReactNode } from 'react';
import { t } from '../i18n/t';
import { IconButton } from '../ui/button';
import { applyPreferences, usePreferences } from './preferences';

export function PreferenceButtons(): ReactNode {
  const { language, theme } = usePreferences();
  const isDark = theme === 'dark';
  return (
    <>
      <IconButton
        icon={Languages}
        label={language === 'en' ? '中文' : 'English'}
        onClick={() => void applyPreferences({ language: language === 'en' ? 'zh' : 'en' })}
      />
      <IconButton
        icon={isDark ? Sun : Moon}
        label={isDark ? t('Light theme') : t('Dark theme')}
        onClick={() => void applyPreferences({ theme: isDark ? 'light' : 'dark' })}
      />
    </>
  );
}
