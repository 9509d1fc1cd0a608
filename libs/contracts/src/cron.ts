/** A trigger's `cron` as the parsers want it, which know an alias only in lower case. */
export const cronExpressionOf = (cron: string): string => cron.trim().replace(/^@\w+$/, (alias) => alias.toLowerCase());
