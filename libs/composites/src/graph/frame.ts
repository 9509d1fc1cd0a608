import type { Graph, Json } from '@gearbox/contracts';
import {
  childPath,
  type CompiledGraph,
  type CompiledNode,
  compileGraph,
  lastSegment,
  METER,
  type Outcome,
  outputOf,
  parentPath,
  runVariable,
  type Scope,
  type Variables,
} from '@gearbox/graph';
import { definitionOf, type NotedGraphInput, type RoundInput, type WholeGraphInput } from './source';

type FrameInput = WholeGraphInput | NotedGraphInput | RoundInput;

/** One running graph, and the names that its expressions can read. */
export class Frame {
  private constructor(
    readonly scope: Scope,
    readonly path: string,
    readonly graph: CompiledGraph,
    private readonly input: FrameInput,
    private readonly outer?: Frame,
  ) {}

  static async open(input: FrameInput, scope: Scope, path = scope.path): Promise<Frame> {
    if ('note' in input) {
      const [{ graph }] = (await scope.load([input.note])) as [{ graph: Graph }];
      return new Frame(scope, path, compileGraph(graph), input);
    }
    if (!('index' in input)) return new Frame(scope, path, compileGraph(definitionOf(input, scope.snapshot)), input);
    const loopPath = parentPath(path);
    const outerPath = parentPath(loopPath);
    const outer = await Frame.open(await scope.inputOf(outerPath), scope, outerPath);
    return new Frame(scope, path, outer.graph.nodes.get(lastSegment(loopPath))?.body as CompiledGraph, input, outer);
  }

  /** The nearest frame that has a node of this name. */
  private ownerOf(name: string): Frame | undefined {
    if (this.graph.nodes.has(name)) return this;
    return this.outer && !Object.hasOwn(this.input, name) ? this.outer.ownerOf(name) : undefined;
  }

  node(name: string): CompiledNode | undefined {
    return this.ownerOf(name)?.graph.nodes.get(name);
  }

  /** The outcomes of nodes of this graph or of those around it, even where an inner node has the same id. */
  outcomesOf(nodes: CompiledNode[]): Promise<Outcome[]> {
    return this.scope.outcomes(nodes.map((node) => this.pathOf(node)));
  }

  private pathOf(compiled: CompiledNode): string {
    const { id } = compiled.node;
    return !this.outer || this.graph.nodes.get(id) === compiled
      ? childPath(this.path, id)
      : this.outer.pathOf(compiled);
  }

  get isRound(): boolean {
    return this.outer !== undefined;
  }

  /** Whether a round of an `each` loop encloses this graph. */
  get hasItem(): boolean {
    return 'item' in this.input || (this.outer?.hasItem ?? false);
  }

  /** Whether it talks with the user: the run's own graph does, and so does an app that such a graph hands over to. */
  get talksWithUser(): boolean {
    return this.path === '' || ('inConversation' in this.input && this.input.inConversation === true);
  }

  get inConversation(): boolean {
    return this.talksWithUser && this.scope.conversation !== undefined;
  }

  variable(name: string): Json | Promise<Json> {
    const own = (this.input as Partial<Variables>)[name];
    if (own !== undefined) return own;
    if (name === 'run') return runVariable(this.scope.run);
    if (!this.outer) return name === 'input' ? this.scope.runInput() : null;
    return name === 'previous' ? null : this.outer.variable(name);
  }

  /** The values of these names, and the outcomes of those that are nodes. */
  async read(names: string[]): Promise<{ values: Variables; outcomes: Map<string, Outcome> }> {
    const values: Variables = { [METER]: this.scope.meter };
    const ids: string[] = [];
    const paths: string[] = [];
    for (const name of names) {
      const owner = this.ownerOf(name);
      if (owner) {
        ids.push(name);
        paths.push(childPath(owner.path, name));
      } else values[name] = await this.variable(name);
    }
    const outcomes = new Map<string, Outcome>();
    if (paths.length === 0) return { values, outcomes };
    (await this.scope.outcomes(paths)).forEach((outcome, index) => {
      outcomes.set(ids[index] as string, outcome);
      values[ids[index] as string] = outputOf(outcome);
    });
    return { values, outcomes };
  }
}
