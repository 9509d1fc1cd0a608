import { GearboxError, type Json, messageOf, stringifyJson } from '@gearbox/contracts';
import { type ASTNode, Environment, EvaluationError } from '@marcbachmann/cel-js';
import { LRUCache } from 'lru-cache';
import { mendDurationArithmetic } from './durations';
import { addFunctions, COSTLY_METHODS } from './functions';
import { allowMixedArithmetic } from './mixed-arithmetic';
import type { Meter } from './meter';
import { addReplacements, useReplacements, withWrittenNames } from './replaced-functions';
import { respell } from './respell';
import { toJson } from './to-json';
import { withinTimeLimit } from './watchdog';

/** Under this key, variables carry the meter that their expressions are charged to. */
export const METER = Symbol('meter');
export type Variables = Record<string, Json> & { [METER]?: Meter };

/** Says whether a name is in scope. */
export type InScope = (name: string) => boolean;

export interface Expression {
  source: string;
  /** The variables it reads, in scope or not. */
  names: string[];
  /** The paths that it reads into `input`. */
  inputFields: string[][];
  evaluate(values: Variables): Json;
}

const cel = new Environment({
  unlistedVariablesAreDyn: true,
  enableOptionalTypes: true,
  homogeneousAggregateLiterals: false,
});
allowMixedArithmetic(cel);
addFunctions(cel);
addReplacements(cel);
mendDurationArithmetic();

const BINDING_MACROS = new Set(['all', 'exists', 'exists_one', 'map', 'filter', 'bind']);
/** A template's braces, ahead of any string that could hold them. */
const IN_BRACES = /^[^'"]*\{\{/;

interface Program {
  run: (values: Variables) => unknown;
  names: string[];
  inputFields: string[][];
  /** It loops or matches a pattern, so its cost is not bounded by its length. */
  isOpenEnded: boolean;
  /** It only picks a value out of JSON, so the result needs no conversion. */
  isPath: boolean;
}
const programs = new LRUCache<string, Program>({ max: 20_000 });

/** The fields that lead from `input` to this node, if it is nothing but such a path. */
function inputPathOf(ast: ASTNode): string[] | undefined {
  if (ast.op === 'id') return ast.args === 'input' ? [] : undefined;
  if (ast.op !== '.' && ast.op !== '.?' && ast.op !== '[]' && ast.op !== '[?]') return undefined;
  const [owner, key] = ast.args;
  const name = typeof key === 'string' ? key : key.op === 'value' && key.args;
  const before = inputPathOf(owner);
  return before && typeof name === 'string' ? [...before, name] : undefined;
}

function inspect(node: unknown, bound: string[], program: Program): void {
  if (Array.isArray(node)) return node.forEach((item) => inspect(item, bound, program));
  if (typeof node !== 'object' || node === null) return;
  const ast = node as ASTNode;
  if (ast.op !== 'id' && ast.op !== '.') program.isPath = false;
  if (ast.op === 'value') return;
  const path = bound.includes('input') ? undefined : inputPathOf(ast);
  if (path?.length && !program.inputFields.some((longer) => path.every((name, at) => longer[at] === name)))
    program.inputFields.push(path);
  if (ast.op === 'id') {
    if (!bound.includes(ast.args) && !cel.hasVariable(ast.args) && !program.names.includes(ast.args))
      program.names.push(ast.args);
    return;
  }
  if (ast.op === 'rcall') {
    const [method, target, [first, ...rest]] = ast.args;
    const binds = BINDING_MACROS.has(method) && first?.op === 'id';
    program.isOpenEnded ||= binds || COSTLY_METHODS.has(withWrittenNames(method));
    if (binds) {
      inspect(target, bound, program);
      // The value that `bind` gives its variable is worked out before that variable exists.
      if (method === 'bind') inspect(rest.shift(), bound, program);
      return inspect(rest, [...bound, first.args], program);
    }
  }
  inspect(ast.args, bound, program);
}

function compileProgram(source: string): Program {
  let program = programs.get(source);
  if (program) return program;
  const run = cel.parse(source);
  useReplacements(run.ast);
  const { error } = run.check();
  if (error) throw error;
  program = { run, names: [], inputFields: [], isOpenEnded: false, isPath: true };
  inspect(run.ast, [], program);
  programs.set(source, program);
  return program;
}

function refusal(source: string, error: unknown): GearboxError {
  if (error instanceof GearboxError) return error;
  // The library tells a value's type by its `constructor`, so no other JSON is of a type that it does not support.
  const reason =
    error instanceof EvaluationError && error.code === 'unsupported_type'
      ? 'an expression cannot read an object that has a field named "constructor"'
      : withWrittenNames(messageOf(error))
          .split('\n')[0]
          ?.replace(/>= size undefined$/, '>= size 0');
  return new GearboxError('invalid_expression', `In "${source.trim().slice(0, 200)}": ${reason}`);
}

export function compileExpression(source: string, inScope: InScope): Expression {
  const { rewritten, aliases } = respell(source, inScope, (name) => cel.hasVariable(name));
  let program: Program;
  try {
    program = compileProgram(rewritten);
  } catch (error) {
    throw refusal(
      source,
      IN_BRACES.test(source) ? 'this is an expression already, so write it without "{{ }}"' : error,
    );
  }
  const { run, isPath, isOpenEnded } = program;
  return {
    source,
    names: program.names.map((name) => aliases.get(name) ?? name),
    inputFields: program.inputFields,
    evaluate(given) {
      const values = aliases.size === 0 ? given : { ...given };
      for (const [alias, name] of aliases) values[alias] = given[name] ?? null;
      try {
        if (isPath) return run(values) as Json;
        return isOpenEnded
          ? withinTimeLimit(`The expression "${source.trim()}"`, () => toJson(run(values)), given[METER])
          : toJson(run(values));
      } catch (error) {
        throw refusal(source, error);
      }
    },
  };
}

export function evaluateCondition(expression: Expression, values: Variables): boolean {
  const result = expression.evaluate(values);
  if (typeof result === 'boolean') return result;
  throw refusal(expression.source, `it gives ${stringifyJson(result).slice(0, 100)}, not true or false`);
}
