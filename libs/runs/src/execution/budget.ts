import {
  type Budget,
  GearboxError,
  type ModelCall,
  parseJson,
  Postponed,
  type Reservation,
  type ReservationRequest,
  stringifyJson,
} from '@gearbox/contracts';
import { randomHex } from '@gearbox/platform';
import { USER_BUDGET_NAME } from '../run-limits';
import { dayOf, keys, userKey } from '../store/keys';
import { NANO, type RunHeader, spendingOf, type TaskRecord } from '../store/records';
import type { Totals } from '../store/totals';

const NANO_PER_TOKEN = NANO / 1e6;
const DAY_LEDGER_SECONDS = 2 * 24 * 3600;
/** A dead worker's reservation holds up other calls for this long, if no worker takes its step over. */
const LEASE_MS = 15_000;
const RENEW_EVERY_MS = 3000;
const [SHORTEST_PAUSE_MS, LEAST_SPREAD_MS, MOST_SPREAD_MS] = [50, 250, 3000];

export const LOST_CALL = 'The worker was lost during the call.';

interface Ledger {
  key: string;
  name: string;
  budget: Budget & { isDefault?: true };
  keepSeconds?: number;
  isOfApp?: boolean;
}

interface StoredReservation {
  model: string;
  isPriced: boolean;
  output: number;
  tokens: number;
  usd: number;
}

interface StepTimes {
  deadline: number;
  timeoutMs: number;
}

/** A call that has waited long asks less often, as each try is a commit and hundreds may be held back. */
function pauseOf({ deadline, timeoutMs }: StepTimes): number {
  const leftMs = deadline - Date.now();
  const waitedMs = timeoutMs - leftMs;
  const spreadMs = Math.min(waitedMs / 10, leftMs / 10, MOST_SPREAD_MS);
  return SHORTEST_PAUSE_MS + Math.random() * Math.max(LEAST_SPREAD_MS, spreadMs);
}

/** The budgets that apply to one step. */
export class StepBudget {
  private readonly ledgers: Ledger[] = [];
  /** The one that refused the latest call, or lowered its cap. */
  private limiting: Ledger | undefined;

  constructor(
    private readonly totals: Totals,
    header: RunHeader,
    private readonly jobId: string,
    private readonly times: StepTimes,
    innerApps: TaskRecord['appLimits'] = [],
  ) {
    const { budget, keyBudget, userBudget, user = '', tenant, key } = header;
    if (budget) this.ledgers.push({ key: totals.runLedger(header), name: "The run's budget", budget });
    for (const { app, path, budget: own } of innerApps)
      if (own)
        this.ledgers.push({
          key: totals.runLedger(header, path),
          name: `The budget of the app "${app}"`,
          budget: own,
          isOfApp: true,
        });
    if (keyBudget)
      this.ledgers.push({
        key: keys.keyLedger(tenant, key, dayOf(Date.now())),
        name: "The key's budget for today",
        budget: keyBudget,
        keepSeconds: DAY_LEDGER_SECONDS,
      });
    if (userBudget)
      this.ledgers.push({
        key: keys.keyLedger(tenant, userKey(user), dayOf(Date.now())),
        name: USER_BUDGET_NAME,
        budget: userBudget,
        keepSeconds: DAY_LEDGER_SECONDS,
      });
  }

  /** Whether an inner app's budget stopped the call, and not the run's or the key's. Any budget brings the default cap. */
  get isAppSpent(): boolean {
    return (this.limiting ? [this.limiting] : this.ledgers).some(({ isOfApp }) => isOfApp);
  }

  async reserve({ model, inputTokens, outputTokens, usdPerMillion }: ReservationRequest): Promise<Reservation> {
    const inDollars = this.ledgers.find(({ budget }) => budget.usd !== undefined && !budget.isDefault);
    this.limiting = usdPerMillion ? undefined : inDollars;
    // The app chose the model, so this message must not pass for one about the user's spending.
    if (inDollars && !usdPerMillion)
      throw new GearboxError(
        'budget_exceeded',
        `The model "${model}" has no price, and ${inDollars.name.replace('The', 'the')} is in dollars. Give the model "usd_per_million".`,
      );
    const id = `${this.jobId} ${randomHex(8)}`;
    const price = {
      model,
      isPriced: usdPerMillion !== undefined,
      inputPrice: (usdPerMillion?.input ?? 0) * NANO_PER_TOKEN,
      outputPrice: (usdPerMillion?.output ?? 0) * NANO_PER_TOKEN,
    };
    let granted = outputTokens;
    // On a cluster the run's budget comes first and then the key's, so that a crash between them errs towards spending less.
    for (const [index, group] of this.totals.grouped(this.ledgers).entries()) {
      const [verdict, figure, loweredBy] = await this.sendTo<[string, number, number?]>(group, {
        action: 'reserve',
        id,
        ...price,
        input: inputTokens,
        output: granted,
        limits: group.map(({ budget: { tokens, usd }, keepSeconds }) => ({
          tokens,
          // JSON has no infinity.
          usd: usd && Math.min(Math.round(usd * NANO), Number.MAX_VALUE),
          keepSeconds,
        })),
        leaseMs: LEASE_MS,
      });
      if (verdict === 'granted') {
        granted = figure;
        if (loweredBy !== undefined) this.limiting = group[loweredBy];
        continue;
      }
      if (index > 0) await this.send({ action: 'settle', id, tokens: 0, usd: 0 });
      if (verdict === 'blocked')
        throw new Postponed(pauseOf(this.times), 'Other calls have reserved what is left of the budget.');
      const { name, budget } = (this.limiting = group[figure] as Ledger);
      throw new GearboxError(
        'budget_exceeded',
        `${name} (${stringifyJson({ ...budget, isDefault: undefined })}) does not cover another call to "${model}".`,
      );
    }
    const renewal = setInterval(() => {
      if (Date.now() > this.times.deadline) clearInterval(renewal);
      else this.send({ action: 'renew', id, leaseMs: LEASE_MS }).catch(() => {});
    }, RENEW_EVERY_MS).unref();
    return {
      outputTokens: granted,
      loweredBy: this.limiting?.name,
      settle: async (call) => {
        clearInterval(renewal);
        const { inputTokens: input, outputTokens: output, nanoUsd: usd } = spendingOf([call]);
        const [wasOrphaned] = await this.send({ action: 'settle', id, tokens: input + output, usd });
        // This worker was taken for lost, and the run's usage holds the reservation in this call's place.
        if (wasOrphaned)
          Object.assign(call, {
            input_tokens: 0,
            output_tokens: 0,
            cached_input_tokens: undefined,
            cache_write_tokens: undefined,
            reasoning_tokens: undefined,
            cost_usd: call.cost_usd && 0,
          });
      },
    };
  }

  /** Charges what a lost worker had reserved for this step, and returns it as estimated calls. */
  async chargeOrphans(): Promise<ModelCall[]> {
    const [orphans = []] = await this.send<string[]>({ action: 'orphans', id: `${this.jobId} ` });
    return orphans.map((text) => {
      const { model, isPriced, output, tokens, usd } = parseJson(text) as StoredReservation;
      return {
        provider: '',
        protocol: '',
        model,
        operation: output > 0 ? 'chat' : 'embeddings',
        started_at: Date.now(),
        duration_ms: 0,
        input_tokens: tokens - output,
        output_tokens: output,
        cost_usd: isPriced ? usd / NANO : null,
        estimated: true,
        error: LOST_CALL,
      };
    });
  }

  private send<Reply>(request: object): Promise<Reply[]> {
    return Promise.all(this.totals.grouped(this.ledgers).map((group) => this.sendTo<Reply>(group, request)));
  }

  private sendTo<Reply>(group: Ledger[], request: object): Promise<Reply> {
    return this.totals.changeLedgers(
      group.map(({ key }) => key),
      request,
    );
  }
}
