import { z } from 'zod';
import { RUN_STATUSES } from './runs';

const indexSchema = z.object({ store: z.enum(['sqlite', 'qdrant']), embedding_model: z.string().nullable() });

export const indexStatusSchema = indexSchema.extend({
  /** The index being built beside the live one, and the run that builds it. With no such run, `status` is null. */
  rebuild: indexSchema.extend({ run_id: z.string().nullable(), status: z.enum(RUN_STATUSES).nullable() }).nullable(),
});
export type IndexStatus = z.infer<typeof indexStatusSchema>;
