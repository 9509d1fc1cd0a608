import { CODE_LIMITS } from '@gearbox/contracts/code';
import { parseJson, stringifyJson } from '@gearbox/contracts/json-text';
import variant from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSWASMModule,
  Scope,
} from 'quickjs-emscripten-core';
import { PRELUDE } from './prelude';
import type { SandboxRequest, Verdict } from './protocol';

/** TypeScript has these types only in its library for browsers. */
interface WasmMemory {
  readonly buffer: ArrayBuffer;
  grow(pages: number): number;
}
declare const WebAssembly: { Memory: new (pages: { initial: number; maximum: number }) => WasmMemory };

const MB = 2 ** 20;
const PAGES_A_MEGABYTE = 16;
/** QuickJS's own stack and data, and room for the steps in which its memory grows. */
const OWN_MEGABYTES = 16;
/** Pages cost nothing until they are touched. */
const INITIAL_MEGABYTES = 64;
const STACK_BYTES = MB;
const MOST_ERROR_CHARACTERS = 2000;
const FILE = 'code.js';

const textOf = (thrown: unknown): string =>
  typeof thrown === 'symbol' ? thrown.toString() : stringifyJson(thrown ?? null);

function verdictOnThrow(context: QuickJSContext, handle: QuickJSHandle): Verdict {
  const isObject = context.typeof(handle) === 'object' && !context.sameValue(handle, context.null);
  // Read one by one, since an error that carries a bigint or a cycle cannot be dumped whole.
  const [name = 'Error', message, stack] = ['name', 'message', 'stack'].map((key): unknown =>
    isObject ? context.getProp(handle, key).consume((value): unknown => context.dump(value)) : undefined,
  );
  if (name === 'InternalError' && /^(out of memory|string too long)$/.test(String(message))) return { limit: 'memory' };
  const line = typeof stack === 'string' ? /code\.js:(\d+)/.exec(stack)?.[1] : undefined;
  const isError = typeof message === 'string' && typeof name === 'string';
  const what = isError ? `${name}: ${message}` : textOf(context.dump(handle));
  return { error: `The code failed${line ? ` at line ${line}` : ''}: ${what.slice(0, MOST_ERROR_CHARACTERS)}` };
}

/** QuickJS in a WebAssembly memory of its own. Each call gets a new runtime, so no object outlives it. */
export class Interpreter {
  private isFull = false;
  private isBroken = false;

  private constructor(
    private readonly quickJs: QuickJSWASMModule,
    private readonly memory: WasmMemory,
  ) {
    // QuickJS may be too short of memory to make its own error. A growth that fails is the sure sign.
    const grow = memory.grow.bind(memory);
    memory.grow = (pages) => {
      this.isFull = true;
      const before = grow(pages);
      this.isFull = false;
      return before;
    };
  }

  static async open(): Promise<Interpreter> {
    // This build cannot measure its allocations, so the limit is the memory's and not the runtime's.
    const wasmMemory = new WebAssembly.Memory({
      initial: INITIAL_MEGABYTES * PAGES_A_MEGABYTE,
      maximum: (OWN_MEGABYTES + CODE_LIMITS.memoryMegabytes) * PAGES_A_MEGABYTE,
    });
    return new Interpreter(await newQuickJSWASMModuleFromVariant(newVariant(variant, { wasmMemory })), wasmMemory);
  }

  /** It must not be used again. A WebAssembly memory never shrinks, so one that has grown is given up too. */
  get isSpent(): boolean {
    return this.isBroken || this.isFull || this.memory.buffer.byteLength > INITIAL_MEGABYTES * MB;
  }

  run(request: SandboxRequest, log: (line: string) => void): Verdict {
    let verdict: Verdict | undefined;
    try {
      const scope = new Scope();
      verdict = this.evaluate(scope, request, log);
      // The library loses track of a context when the memory grows during a job, and then aborts on freeing it.
      if (!this.isSpent) scope.dispose();
    } catch (error) {
      this.isBroken = true;
      verdict ??= { error: `The code failed: ${String(error)}` };
    }
    return this.isFull ? { limit: 'memory' } : (verdict as Verdict);
  }

  private evaluate(scope: Scope, { code, input, mark }: SandboxRequest, log: (line: string) => void): Verdict {
    const runtime = scope.manage(this.quickJs.newRuntime({ maxStackSizeBytes: STACK_BYTES }));
    const context = scope.manage(runtime.newContext());
    const unmarked = (text: string): string =>
      text.includes(mark) ? text.replace(new RegExp(`"${mark}([-+.e\\d]+)"`, 'g'), '$1') : text;
    const write = context.newFunction('write', (line) => log(unmarked(parseJson(context.getString(line)) as string)));
    // QuickJS seeds its own from the clock, so calls in one millisecond would draw the same numbers.
    const random = context.newFunction('random', () => context.newNumber(Math.random()));
    const given = [write, random, context.newString(mark), context.newString(input)].map((handle) =>
      scope.manage(handle),
    );
    const prelude = scope.manage(context.evalCode(PRELUDE, 'prelude', { type: 'global' }).unwrap());
    const call = scope.manage(context.callFunction(prelude, context.undefined, given).unwrap());

    const loaded = scope.manage(context.evalCode(code, FILE, { type: 'module' }));
    if (loaded.error) return verdictOnThrow(context, loaded.error);
    const promise = scope.manage(context.callFunction(call, context.undefined, loaded.value).unwrap());
    const jobs = scope.manage(runtime.executePendingJobs());
    if (jobs.error) return verdictOnThrow(context, jobs.error);
    const state = context.getPromiseState(promise);
    if (state.type === 'pending') return { error: 'The code waits for a promise that nothing can settle.' };
    if (state.type === 'rejected') return verdictOnThrow(context, scope.manage(state.error));
    const output = unmarked(context.getString(scope.manage(state.value)));
    return Buffer.byteLength(output) > CODE_LIMITS.valueMegabytes * MB ? { limit: 'output' } : { output };
  }
}
