// How one run's fields change from format 1. It spells out both shapes, so that later changes to the engine leave it alone.
import { stringifyJson } from '@gearbox/contracts';
import { isLarge, type LargeValues } from '../store/large-values';

type Fields = Map<string, string>;

interface OldTask {
  kind: string;
  input: object;
  at: number;
  voice?: string;
  caught?: boolean;
  timeoutMs?: number;
}

interface OldScriptState {
  memo?: unknown;
  stage?: number;
  left: number;
  total?: number;
  steady?: unknown[];
}

interface OldOffer {
  action: { kind: string; bases?: string[] };
}

interface OldRunState {
  approvals?: string[];
  end?: { error?: { code: string; node: string | null } };
}

const COUNTERS = [
  'epoch',
  'events',
  'steps',
  'attempts',
  'inputTokens',
  'outputTokens',
  'nanoUsd',
  'unpricedCalls',
  'estimatedCalls',
];
const APPROVAL_MS = 7 * 24 * 3600 * 1000;
const PASSAGES = 5;

/** The children of the round that a script is in. A script that is not listed has only one round. */
const ROUNDS: Record<string, (memo: never) => RegExp> = {
  agent: (memo: { turn: number }) => new RegExp(`^[a-z]+-${memo.turn}(-|$)`),
  debate: (round: number) => new RegExp(`^(${round}|judge)$`),
  until: (index: number) => new RegExp(`^${index}$`),
  'with-memory': () => /^answer$/,
};

/** The names of a round's pinned values, which were kept in order. */
function pinNames(kind: string, memo: unknown): string[] {
  if (kind === 'plan-execute') return ['silent', 'roster'];
  return kind === 'agent' && memo === undefined ? ['silent', 'window'] : ['window'];
}

/** An agent's search named only its bases. */
const upgradeOffers = (offers: OldOffer[]): object[] =>
  offers.map((offer) => {
    const { kind, bases } = offer.action;
    return bases ? { ...offer, action: { kind, settings: { knowledge_bases: bases, top_k: PASSAGES } } } : offer;
  });

function upgradePin(name: string, value: unknown): unknown {
  if (name !== 'roster') return value;
  return (value as { offers: OldOffer[] }[] | undefined)?.map((one) => ({ ...one, offers: upgradeOffers(one.offers) }));
}

/** What later releases might decide otherwise, though the children of a round show how it was decided. */
function pinsShownBy(children: string[]): [name: string, value: unknown][] {
  return children.flatMap((name): [string, unknown][] => {
    if (/^((re)?plan-)?repair$/.test(name)) return [[name, 'it did not pass its check']];
    return /^measure-\d+$/.test(name) ? [[name.replace('measure', 'cut'), false]] : [];
  });
}

export const decisionPath = (approval: string): string => `${approval}/decision`;

class RunUpgrade {
  readonly fields: Fields;
  private readonly tasks = new Map<string, OldTask>();
  private readonly children = new Map<string, [name: string, kind: string][]>();

  constructor(
    private readonly runId: string,
    private readonly old: Fields,
    private readonly values: LargeValues,
  ) {
    this.fields = new Map(old);
  }

  async run(): Promise<void> {
    const head = (await this.read<number[]>('head')) ?? [];
    for (const name of ['head', 'webhook']) this.fields.delete(name);
    await this.write('counters', Object.fromEntries(COUNTERS.map((name, index) => [name, head[index]])));
    await this.upgradeHeader();
    for (const name of this.old.keys()) {
      if (name.startsWith('t:')) await this.upgradeTask(name.slice(2));
      if (name.startsWith('r:')) await this.renameAttempt(name);
    }

    const { approvals = [], ...state } = (await this.read<OldRunState>('state')) ?? {};
    for (const [path, task] of this.tasks) {
      if (this.old.has(`o:${path}`)) continue;
      if (task.kind === 'approval') await this.upgradeApproval(path, task, approvals.includes(path));
      else if (task.kind === 'graph') await this.upgradeSkillSteps(path);
      else await this.upgradeScript(path, task);
      const offers = await this.read<OldOffer[]>(`n:${path}#offers`);
      if (offers) await this.write(`n:${path}#offers`, upgradeOffers(offers));
    }
    await this.listUnanswered(state);
    const waits = approvals.map((path) => ({
      ...waitFor(path),
      path: decisionPath(path),
      since: this.tasks.get(path)?.at,
    }));
    if (waits.length > 0) await this.write('state', { ...state, waits });
  }

  private async listUnanswered({ end }: OldRunState): Promise<void> {
    const unanswered: [path: string, node: string][] = [...this.tasks]
      .filter(([path]) => this.old.has(`x:${path}`) && !this.old.has(`l:${path}`))
      .map(([path, { voice = path }]) => [path, voice]);
    // What stays in Redis of an archived run tells only of the call that failed it.
    const { code, node } = (this.old.has('archived') && end?.error) || {};
    if (code === 'outcome_unknown' && node) unanswered.push([node, node]);
    if (unanswered.length > 0) await this.write('unanswered', Object.fromEntries(unanswered));
  }

  private async upgradeHeader(): Promise<void> {
    const header = await this.read<{ replay?: { refused: string[] } }>('run');
    if (!header?.replay) return;
    const { refused, ...replay } = header.replay;
    const signals = Object.fromEntries(refused.map((path) => [decisionPath(path), { approved: false }]));
    await this.write('run', { ...header, replay: { ...replay, signals } });
  }

  /** An attempt's field gains its task's path, so that one node's attempts can be read alone. */
  private async renameAttempt(name: string): Promise<void> {
    const { path } = (await this.read<{ path: string }>(name)) as { path: string };
    this.fields.set(`r:${path} ${name.slice(2)}`, this.old.get(name) as string).delete(name);
  }

  private async upgradeTask(path: string): Promise<void> {
    const { voice, ...task } = (await this.read<OldTask>(`t:${path}`)) as OldTask;
    if (voice !== undefined) await this.write(`t:${path}`, { ...task, streamsAs: voice });
    // Only an approval's input is needed again, and the others may be large.
    this.tasks.set(path, task.kind === 'approval' ? task : { ...task, voice, input: {} });
    if (path === '') return;
    const cut = path.lastIndexOf('/');
    const parent = path.slice(0, Math.max(0, cut));
    const siblings = this.children.get(parent) ?? [];
    this.children.set(parent, siblings);
    siblings.push([path.slice(cut + 1), task.kind]);
  }

  /** A script counted the waits that it had passed. Now it names its children. */
  private async upgradeScript(path: string, { kind }: OldTask): Promise<void> {
    const { memo, stage, left, total, steady } = (await this.read<OldScriptState>(`s:${path}`)) ?? {};
    if (stage === undefined) return;
    const round = memo === undefined ? undefined : ROUNDS[kind]?.(memo as never);
    // A guard on an app now covers the sub-agent of that app, whose call is then of another kind.
    const mayDiffer = (childKind: string): boolean =>
      childKind === 'error' || (kind === 'agent' && childKind === 'graph');
    const started = (this.children.get(path) ?? [])
      .filter(([name]) => round?.test(name) ?? true)
      .map(([name, childKind]) => (mayDiffer(childKind) ? [name] : [name, childKind]));
    const pinned = Object.fromEntries([
      ...(steady ? pinNames(kind, memo).map((name, index) => [name, upgradePin(name, steady[index])] as const) : []),
      ...pinsShownBy(started.map(([name]) => name as string)),
    ]);
    await this.write(`s:${path}`, { memo, started, left, total, pinned });
  }

  /** A skill is compiled when it is read, and its steps' dependencies may differ from those that its joins have counted. */
  private async upgradeSkillSteps(path: string): Promise<void> {
    const task = await this.values.parse<OldTask>(this.fields.get(`t:${path}`) as string);
    if (!('skill' in task.input)) return;
    const childrenWith = (mark: string): string[] =>
      [...this.old.keys()]
        .filter((name) => name.startsWith(`${mark}:${path}/`))
        .map((name) => name.slice(`${mark}:${path}/`.length))
        .filter((name) => !name.includes('/'));
    const settled = childrenWith('o');
    const started = [...new Set([...childrenWith('t'), ...settled])];
    if (started.length === 0) return;
    await this.write(`t:${path}`, { ...task, input: { ...task.input, isRecompiled: true } });
    await this.write(`s:${path}`, { started, settled });
  }

  /** An approval was a task of its own kind. Now it is a script over a wait, which keeps its time. */
  private async upgradeApproval(path: string, { timeoutMs, ...task }: OldTask, isAsking: boolean): Promise<void> {
    const input = { ...task.input, timeout_seconds: timeoutMs && timeoutMs / 1000, onNo: task.caught && 'error' };
    await this.write(`t:${path}`, { ...task, input });
    // Its run has ended, and a retry starts it afresh.
    if (!isAsking) return this.write(`p:${path}`, [null]);
    const wait = { ...waitFor(path), ms: timeoutMs ?? APPROVAL_MS };
    await this.write(`t:${decisionPath(path)}`, { kind: 'wait', input: wait, at: task.at });
    await this.write(`s:${path}`, { started: [['decision', 'wait']], left: 1 });
  }

  private async read<Value>(name: string): Promise<Value | undefined> {
    const stored = this.old.get(name);
    return stored === undefined ? undefined : this.values.parse<Value>(stored);
  }

  private async write(name: string, value: unknown): Promise<void> {
    const json = stringifyJson(value);
    this.fields.set(name, isLarge(json) ? await this.values.toBlob(this.runId, json) : json);
  }
}

function waitFor(approval: string): object {
  return { signal: `approval ${approval}`, showsWaiting: true, isListed: true };
}

export async function upgradeFields(runId: string, old: Fields, values: LargeValues): Promise<Fields> {
  const upgrade = new RunUpgrade(runId, old, values);
  await upgrade.run();
  return upgrade.fields;
}
