import { z } from 'zod';

const NAME = /^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u;
const NAME_RULE = 'use up to 128 letters, digits, "_", "-" and "."';

export const nameSchema = z.string().regex(NAME, NAME_RULE);
/** For one of many objects, whose place in the list tells a person nothing. */
export const listedNameSchema = z.string().regex(NAME, { error: ({ input }) => `${NAME_RULE}, not "${input}"` });
export const httpUrlSchema = z.url({ protocol: /^https?$/ });

export const signalNameSchema = z
  .string()
  .min(1)
  .max(200)
  .refine((name) => !/^\.\.?$/.test(name), 'no URL can name "." or ".."');
