import { z } from 'zod';
import { httpUrlSchema } from './names';

// `fetch` refuses such a URL, in words that would put the password in the log.
const webhookUrlSchema = httpUrlSchema.refine(
  (url) => !/^https?:\/\/[^/?#]*@/i.test(url),
  "a webhook's URL cannot hold a user or a password; have the receiver check its signature",
);

export const webhookSchema = z.union([
  webhookUrlSchema,
  z.strictObject({
    url: webhookUrlSchema,
    on: z
      .array(z.enum(['finished', 'waiting']))
      .min(1)
      .optional(),
    body: z.enum(['run', 'output']).optional(),
  }),
]);
export type Webhook = z.infer<typeof webhookSchema>;
export type WebhookOptions = Exclude<Webhook, string>;

export const webhookOptionsOf = (webhook: Webhook): WebhookOptions =>
  typeof webhook === 'string' ? { url: webhook } : webhook;

export const deliverySchema = z.object({
  status: z.enum(['pending', 'delivered', 'failed']),
  attempts: z.number(),
  last_error: z.string().nullable(),
});
export type Delivery = z.infer<typeof deliverySchema>;
