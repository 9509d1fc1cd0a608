import { workspaceOf } from '@gearbox/catalog';
import { parseJson, stringifyJson, type Tenant } from '@gearbox/contracts';
import { LRUCache } from 'lru-cache';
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
 * in one piece, and a batch reads each different text once. queues.lua spells a run's key and a lane too.
 */
interface JobOwner {
  tenant: Tenant;
  isBatch?: boolean;
}

interface OwnerTexts {
  /** What stands before a run's id in its key. */
  runs: string;
  lane: string;
  stored: string;
}

/** Every job needs these, and a text that has been used before is cheaper to look up and to send. */
const owners = new LRUCache<Tenant, OwnerTexts[]>({
  max: 1000,
  memoMethod: (tenant) =>
    ['interactive', 'batch'].map((priority) => ({
      runs: keys.run({ tenant, id: '' }),
      lane: `${workspaceOf(tenant)}:${priority}`,
      stored: stringifyJson({ tenant, isBatch: priority === 'batch' || undefined } satisfies JobOwner),
    })),
});

const textsOf = ({ tenant, isBatch }: JobOwner): OwnerTexts => owners.memo(tenant)[isBatch ? 1 : 0] as OwnerTexts;

export const laneOf = (owner: JobOwner): string => textsOf(owner).lane;

export const storedJobData = (owner: JobOwner, data: JobData): string =>
  data.attempts === 0 ? textsOf(owner).stored : stringifyJson(data);

export function readJobData(id: string, stored: string): JobData {
  const data = parseJson(stored) as JobData | JobOwner;
  if ('run' in data) return data;
  const { runs, lane } = textsOf(data);
  const epochEnd = id.indexOf('-', RUN_ID_LENGTH + 1);
  return {
    run: runs + id.slice(0, RUN_ID_LENGTH),
    lane,
    path: id.slice(epochEnd + 1),
    epoch: Number(id.slice(RUN_ID_LENGTH + 1, epochEnd)),
    attempts: 0,
  };
}
