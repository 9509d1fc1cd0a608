import type { zh } from './zh';

/** Messages are written in English. One that has no translation is a compile error. */
export type Message = keyof typeof zh;
export type Language = 'en' | 'zh';

let translations: Partial<Record<Message, string>> = {};

export async function loadLanguage(language: Language): Promise<void> {
  translations = language === 'zh' ? (await import('./zh')).zh : {};
  document.documentElement.lang = language === 'zh' ? 'zh-CN' : 'en';
}

/** Fills in `{name}`. A message of the form "one|many" is chosen by `count`. */
export function t(message: Message, values: Record<string, string | number> = {}): string {
  const [one = '', many = one] = (translations[message] ?? message).split('|');
  return (values.count === 1 ? one : many).replace(/\{(\w+)\}/g, (written, name: string) =>
    String(values[name] ?? written),
  );
}
