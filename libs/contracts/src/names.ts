import { z } from 'zod';

export const nameSchema = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{N}_.-]{0,127}$/u, 'use up to 128 letters, digits, "_", "-" and "."');
export const httpUrlSchema = z.url({ protocol: /^https?$/ });

export const signalNameSchema = z
  .string()
  .min(1)
  .max(200)
  .refine((name) => !/^\.\.?$/.test(name), 'no URL can name "." or ".."');
