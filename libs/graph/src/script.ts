import {
  type Child,
  type ChildOptions,
  childPath,
  type Composite,
  type Next,
  type Outcome,
  type Scope,
  type Success,
  type Task,
} from './composite';

interface ScriptState<Memo> {
  memo?: Memo;
  /** How many of this round's waits are over. */
  stage: number;
  /** Children of the current wait that have not settled. */
  left: number;
  /** Set when the wait reports its progress. */
  total?: number;
  /** What this round has passed to `steady`. */
  steady?: unknown[];
}

export type ScriptResult<Output, Memo> = Success<Output> | { again: Memo };
type Body<Input, Output, Memo> = (input: Input, flow: Flow<Memo>) => Promise<ScriptResult<Output, Memo>>;

export interface Script<Input, Output> extends Composite<Input, never> {
  task(input: Input): Task<Output>;
}

const SILENCE = { keep(): void {}, think(): void {}, progress(): void {}, say(): void {}, unsay(): void {} };

/** A script's view of its children. Await each call before making the next. */
export class Flow<Memo = undefined> {
  private stage = 0;
  private steadyCalls = 0;

  constructor(
    readonly scope: Scope,
    /** What the last round passed to `again`. */
    readonly memo: Memo | undefined,
    private readonly stagesOver: number,
    private readonly steadyValues: unknown[],
    private readonly suspend: (children: Child[], showsProgress: boolean) => void,
  ) {}

  /** The scope's effects, muted while the script is only catching up, so that each happens once. */
  get once(): Pick<Scope, keyof typeof SILENCE> {
    return this.stage < this.stagesOver ? SILENCE : this.scope;
  }

  /**
   * The value that this call was given the first time through. A retry brings today's providers and servers, so whatever
   * derives from them and decides which children run must pass through here.
   */
  steady<Value>(value: Value): Value {
    return (this.steadyValues[this.steadyCalls++] ??= value) as Value;
  }

  /** Runs children side by side. Only a `caught` one can come back failed. */
  all<Output = unknown>(children: Child[], { progress = false } = {}): Promise<Outcome<Output>[]> {
    if (children.length === 0) return Promise.resolve([]);
    if (this.stage++ < this.stagesOver) {
      return this.scope.outcomes(children.map(({ name }) => childPath(this.scope.path, name))) as Promise<
        Outcome<Output>[]
      >;
    }
    this.suspend(children, progress);
    return new Promise(() => {});
  }

  /** Runs one child, and gives its output with its `stop_reason` and warnings. */
  async result<Output>(
    name: string,
    task: Task<Output>,
    options?: Omit<ChildOptions, 'caught'>,
  ): Promise<Success<Output>> {
    const [outcome] = await this.all([{ name, task, ...options }]);
    return outcome as Success<Output>;
  }

  async run<Output>(name: string, task: Task<Output>, options?: Omit<ChildOptions, 'caught'>): Promise<Output> {
    return (await this.result(name, task, options)).output;
  }

  /** Runs one child whose failure the script handles. */
  async attempt<Output>(name: string, task: Task<Output>, options?: ChildOptions): Promise<Outcome<Output>> {
    const [outcome] = await this.all<Output>([{ name, task, ...options, caught: true }]);
    return outcome as Outcome<Output>;
  }
}

/**
 * A composite written as straight async code. Each time a wait is over the body runs again from its top, and the waits
 * it has passed answer from stored outcomes. To keep that short, a body that repeats returns `{again: memo}`, which
 * starts a fresh round; child names must still differ from round to round.
 */
export function script<Input, Output, Memo = undefined>(
  kind: string,
  body: Body<Input, Output, Memo>,
): Script<Input, Output> {
  type State = ScriptState<Memo>;

  function play(input: Input, scope: Scope, from: Omit<State, 'left'>): Promise<Next<State>> {
    const { memo, stage } = from;
    const steady = [...(from.steady ?? [])];
    return new Promise((resolve, reject) => {
      const flow = new Flow(scope, memo, stage, steady, (start, showsProgress) => {
        const total = showsProgress ? start.length : undefined;
        resolve({
          start,
          state: { memo, stage, left: start.length, total, steady: steady.length > 0 ? steady : undefined },
        });
      });
      body(input, flow).then(
        (result) => resolve('again' in result ? play(input, scope, { memo: result.again, stage: 0 }) : result),
        reject,
      );
    });
  }

  const composite: Composite<Input, State> = {
    kind,
    start: (input, scope) => play(input, scope, { stage: 0 }),
    async advance(input, _settled, scope) {
      const state = await scope.state();
      if (state.total) scope.progress(state.total - state.left + 1, state.total);
      return state.left > 1
        ? { state: { ...state, left: state.left - 1 } }
        : play(input, scope, { ...state, stage: state.stage + 1 });
    },
    async children(input, scope) {
      const next = await play(input, Object.assign(Object.create(scope) as Scope, SILENCE), await scope.state());
      return 'start' in next ? (next.start ?? []).map(({ name }) => name) : [];
    },
  };
  return { ...(composite as unknown as Composite<Input, never>), task: (input) => ({ kind, input }) };
}
