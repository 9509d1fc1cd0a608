import { workspaceOf } from '@gearbox/catalog';
import { parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import { keys, RUN_ID_LENGTH } from './keys';

/** A BullMQ job's data. The Lua scripts read its members down to `wasPutBack`. */
export interface JobData {
  run: string;
  path: string;
  epoch: number;
  lane: string;
  /** How many attempts came before this job was last enqueued. */
  attempts: number;
  /** Set while a postponed attempt waits, whose timeout goes on running. */
  deadline?: number;
  /** A worker took it and did not begin, so its start has been announced. */
  wasPutBack?: boolean;
  /** How many workers were lost with it before it was put back. */
  lostStarts?: number;
  failures?: number;
  crashes?: number;
  /** Model calls that were lost with their workers, and are still to be estimated. */
  lostCalls?: number;
}

/**
 * All that is stored of a job before its step's first attempt, as its id says the rest. Redis keeps a hash of short values
 * in one piece, and a batch reads each different text once. queues.lua spells out the rest too.
 */
interface JobOwner {
  tenant: Tenant;
  isBatch?: boolean;
}

export const laneOf = ({ tenant, isBatch }: JobOwner): string =>
  `${workspaceOf(tenant)}:${isBatch ? 'batch' : 'interactive'}`;

export const storedJobData = ({ tenant, isBatch }: JobOwner, data: JobData): string =>
  stringifyJson(data.attempts === 0 ? { tenant, isBatch } : data);

export function readJobData(id: string, stored: string): JobData {
  const data = parseJson(stored) as JobData | JobOwner;
  if ('run' in data) return data;
  const epochEnd = id.indexOf('-', RUN_ID_LENGTH + 1);
  return {
    run: keys.run({ tenant: data.tenant, id: id.slice(0, RUN_ID_LENGTH) }),
    lane: laneOf(data),
    path: id.slice(epochEnd + 1),
    epoch: Number(id.slice(RUN_ID_LENGTH + 1, epochEnd)),
    attempts: 0,
  };
}
