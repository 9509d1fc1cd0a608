import { GearboxError } from '@gearbox/contracts';

/** The file cannot be read, and trying again will not help. */
export const refusal = (why: string, cause?: unknown): GearboxError =>
  new GearboxError('invalid_document', why, { cause });
