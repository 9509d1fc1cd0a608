import {
  type AgentSpec,
  defaultChatModel,
  type Finding,
  GearboxError,
  type JsonObject,
  type ModelChoice,
  modelsOf,
  NO_MODEL,
  type SearchSpec,
  type Snapshot,
  stringifyJson,
  type ToolApproval,
} from '@gearbox/contracts';
import { Meter, schemaErrors } from '@gearbox/graph';
import { serverOf, toolEntries } from '../agent/tool-entries';
import { compileRule, ruleOf } from '../approval/guarded-call';
import { searchSettings, searchSpecOf } from '../search-settings';

/** The checks against the catalog that several types of node share. */
export class NodeChecker {
  readonly errors: Finding[] = [];
  readonly warnings: Finding[] = [];
  /** The node that findings are about; null for the graph itself. */
  place: string | null = null;
  /** The nodes of one graph share the time that compiling may take. */
  readonly meter = new Meter();
  private readonly chatModels: Set<string>;

  constructor(readonly snapshot: Snapshot) {
    this.chatModels = new Set(modelsOf(snapshot, 'chat').map(({ name }) => name));
  }

  schema(schema: JsonObject | undefined): void {
    if (schema) this.attempt(() => schemaErrors(schema, null));
  }

  agent({ model, tools = [], skills = [], knowledge, agents = [], output_schema }: AgentSpec): void {
    this.model(model);
    this.schema(output_schema);
    for (const { name, approval } of toolEntries({ tools })) {
      this.attempt(() => serverOf(this.snapshot, { name }));
      this.approval(approval);
    }
    this.names('skill', this.snapshot.skills, skills);
    this.search(searchSpecOf(knowledge));
    this.names('app', this.snapshot.apps, agents);
  }

  search(spec: SearchSpec): void {
    const { knowledge_base = [], where } = spec;
    this.names('knowledge_base', this.snapshot.knowledgeBases, knowledge_base);
    const isTemplate = stringifyJson(where ?? null).includes('{{');
    this.attempt(() => searchSettings({ ...spec, where: isTemplate ? undefined : where }, this.snapshot));
  }

  approval(written: ToolApproval | undefined): void {
    const { when, groups = [] } = ruleOf(written) ?? {};
    if (groups.some((group) => group.includes('{{')))
      this.warn('ignored_field', 'An expression in "groups" is only a name, so admins alone can decide. Use a branch.');
    if (when === undefined) return;
    this.attempt(() => {
      const stranger = compileRule(when).names.find((name) => name !== 'arguments');
      if (stranger)
        this.report('invalid_expression', `An approval's "when" names "${stranger}", and sees only "arguments".`);
    });
  }

  model(choice: ModelChoice | undefined): void {
    if (typeof choice !== 'string' && !Array.isArray(choice)) {
      if (this.chatModels.size === 0) this.report('unknown_model', NO_MODEL);
      else if (choice === undefined) this.attempt(() => this.model(defaultChatModel(this.snapshot)));
      return;
    }
    for (const name of [choice].flat())
      if (!this.chatModels.has(name)) this.report('unknown_model', `No provider offers the chat model "${name}".`);
  }

  names(kind: string, known: ReadonlyMap<string, unknown>, names: string | string[]): void {
    for (const name of [names].flat())
      if (!known.has(name)) this.report(`unknown_${kind}`, `There is no ${kind.replace('_', ' ')} "${name}".`);
  }

  /** Reports what `check` throws. */
  attempt(check: () => unknown): void {
    try {
      check();
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      this.report(error.code, error.message);
    }
  }

  report(code: string, message: string): void {
    this.errors.push({ code, node: this.place, message });
  }

  warn(code: string, message: string): void {
    this.warnings.push({ code, node: this.place, message });
  }
}
