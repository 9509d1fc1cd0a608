import { create } from 'zustand';
import { type Language, loadLanguage } from '../i18n/t';
import { readStored, writeStored } from '../session/storage';

export interface Preferences {
  language: Language;
  theme: 'light' | 'dark';
}

const chosen = (): Partial<Preferences> => readStored('preferences') ?? {};
const darkness = matchMedia('(prefers-color-scheme: dark)');

export const usePreferences = create<Preferences>(() => ({ language: 'en', theme: 'light' }));

/** What the user has not chosen follows the browser. */
export async function applyPreferences(change: Partial<Preferences> = {}): Promise<void> {
  writeStored('preferences', { ...chosen(), ...change });
  const preferences: Preferences = {
    language: navigator.language.startsWith('zh') ? 'zh' : 'en',
    theme: darkness.matches ? 'dark' : 'light',
    ...chosen(),
    ...change,
  };
  document.documentElement.style.colorScheme = preferences.theme;
  await loadLanguage(preferences.language);
  usePreferences.setState(preferences);
}

darkness.addEventListener('change', () => void applyPreferences());
