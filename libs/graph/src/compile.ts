import {
  fieldsWith,
  type Finding,
  GearboxError,
  type Graph,
  type GraphNode,
  type Json,
  type JsonObject,
  type LoopNode,
} from '@gearbox/contracts';
import { markApprovalGates } from './approval-gates';
import type { CompiledGraph, CompiledNode } from './compiled';
import { childPath } from './composite';
import { compileExpression, type InScope } from './expression';
import { unknownInputField } from './input-fields';
import { compileTemplate } from './template';

const LOOP_VARIABLES = ['item', 'index', 'previous'];

class GraphCompiler {
  private readonly nodes = new Map<string, CompiledNode>();
  private readonly errors: Finding[] = [];
  private readonly inputFields = new Set<string>();
  private readonly isDeclared: InScope = (name) => this.nodes.has(name) || this.isAround(name);
  private readonly inScope: InScope = (name) => name === 'run' || this.isDeclared(name);

  constructor(
    private readonly place: string,
    private readonly isAround: InScope,
    private readonly inputSchema: JsonObject | undefined,
  ) {}

  compile(source: Graph | LoopNode): CompiledGraph {
    for (const node of source.nodes) this.declare(node);
    const all = [...this.nodes.values()];
    for (const compiled of all) this.linkArms(compiled);
    for (const compiled of all) this.compileNode(compiled);

    const place = this.place || null;
    const isLoop = 'type' in source;
    const output = source.output === undefined ? undefined : this.checked(place, compileTemplate, source.output);
    const until =
      isLoop && source.until !== undefined ? this.checked(place, compileExpression, source.until) : undefined;
    const answer = isLoop ? [] : (source.answer ?? source.nodes.slice(-1).map(({ id }) => id));
    for (const id of answer)
      if (!this.nodes.has(id)) this.report('missing_dependency', place, `"answer" names "${id}", which is not a node.`);
    const read = [
      ...all.flatMap(({ names }) => names),
      ...all.flatMap(({ templates }) => templates.thinking?.names ?? []),
      ...(output?.names ?? []),
      ...(until?.names ?? []),
    ];
    const sinks = all.filter(({ successors }) => successors.length === 0).map(({ node }) => node.id);
    return {
      nodes: this.nodes,
      roots: all.filter(({ waitsFor }) => waitsFor.length === 0),
      sinkCount: sinks.length,
      output,
      until,
      answer,
      responders: isLoop || source.answer ? answer : [...answer, ...sinks],
      outerNames: [...new Set(read)].filter((name) => !this.nodes.has(name)),
      inputFields: [...this.inputFields],
      errors: this.errors,
    };
  }

  private declare(node: GraphNode): void {
    const place = childPath(this.place, node.id);
    if (this.nodes.has(node.id)) return this.report('duplicate_id', place, `Two nodes have the id "${node.id}".`);
    if (node.id === 'input' || (this.place !== '' && LOOP_VARIABLES.includes(node.id))) {
      this.report('duplicate_id', place, `"${node.id}" is already the name of a variable.`);
    }
    this.nodes.set(node.id, {
      node,
      place,
      templates: {},
      expressions: {},
      arms: [],
      depends: [],
      names: [],
      ownNames: [],
      waitsFor: [],
      successors: [],
      needsYes: [],
      needsAsking: [],
    });
  }

  private linkArms({ node, place }: CompiledNode): void {
    const exits = node as { then?: string[]; else?: string[] };
    for (const [on, ids] of [
      [true, exits.then ?? []],
      [false, exits.else ?? []],
    ] as const) {
      for (const id of ids) {
        const target = this.nodes.get(id);
        if (target) target.arms.push({ branch: node.id, on });
        else
          this.report(
            'missing_dependency',
            place,
            `"${on ? 'then' : 'else'}" names "${id}", which is not a node beside it.`,
          );
      }
    }
  }

  private compileNode(compiled: CompiledNode): void {
    const { node, place, templates, expressions } = compiled;
    const fields = node as Record<string, Json | undefined>;
    const declared = (node.depends ?? []).filter((id) => {
      const exists = this.nodes.has(id) || (this.place !== '' && id !== 'input' && this.isAround(id));
      if (!exists) this.report('missing_dependency', place, `It depends on "${id}", which is not a node.`);
      return exists;
    });
    const depends = [...declared, ...compiled.arms.map(({ branch }) => branch)];
    const read = [...depends];
    for (const field of fieldsWith('template', node.type)) {
      if (fields[field] === undefined) continue;
      templates[field] = this.checked(place, compileTemplate, fields[field]);
      // `thinking` is shown when the node ends, so it may read the node's own output.
      read.push(...(templates[field]?.names ?? []).filter((name) => field !== 'thinking' || name !== node.id));
    }
    for (const field of fieldsWith('expression', node.type)) {
      if (fields[field] === undefined) continue;
      expressions[field] = this.checked(place, compileExpression, fields[field] as string);
      read.push(...(expressions[field]?.names ?? []));
    }
    compiled.ownNames = [...new Set(read)].filter(this.inScope);
    if (node.type === 'loop') {
      const variables = node.each === undefined ? ['index', 'previous'] : LOOP_VARIABLES;
      compiled.body = new GraphCompiler(
        place,
        (name) => variables.includes(name) || this.isDeclared(name),
        this.inputSchema,
      ).compile(node);
      this.errors.push(...compiled.body.errors);
      for (const name of compiled.body.inputFields) this.inputFields.add(name);
      read.push(...compiled.body.outerNames.filter((name) => !variables.includes(name)));
    }
    compiled.depends = [...new Set(depends)];
    compiled.names = [...new Set(read)].filter(this.inScope);
    compiled.waitsFor = compiled.names.filter((name) => this.nodes.has(name));
    for (const id of compiled.waitsFor) this.nodes.get(id)?.successors.push(compiled);
  }

  private checked<Source, Result extends { names: string[]; inputFields: string[][] }>(
    place: string | null,
    compile: (source: Source, inScope: InScope) => Result,
    source: Source,
  ): Result | undefined {
    try {
      const result = compile(source, this.inScope);
      for (const name of new Set(result.names)) {
        if (!this.inScope(name))
          this.report(
            'invalid_expression',
            place,
            `An expression names "${name}", which is not a node or a variable here.`,
          );
      }
      for (const path of result.inputFields) {
        this.inputFields.add(path[0] as string);
        const unknown = unknownInputField(this.inputSchema, path);
        if (unknown)
          this.report(
            'invalid_expression',
            place,
            `An expression reads "${unknown}", which "input_schema" does not allow.`,
          );
      }
      return result;
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      this.report(error.code, place, error.message);
      return undefined;
    }
  }

  private report(code: string, node: string | null, message: string): void {
    this.errors.push({ code, node, message });
  }
}

const compiledGraphs = new WeakMap<Graph, CompiledGraph>();

/** Works out what each node reads and waits for. Done once for each graph object. */
export function compileGraph(graph: Graph): CompiledGraph {
  let compiled = compiledGraphs.get(graph);
  if (!compiled) {
    compiled = new GraphCompiler('', (name) => name === 'input', graph.input_schema).compile(graph);
    markApprovalGates(compiled);
    compiledGraphs.set(graph, compiled);
  }
  return compiled;
}
