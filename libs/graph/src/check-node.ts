import {
  type AgentSpec,
  defaultChatModel,
  defaultKnowledgeBase,
  type Finding,
  GearboxError,
  isJsonObject,
  type Json,
  type JsonObject,
  type ModelChoice,
  modelsOf,
  NO_MODEL,
  skillModel,
  type Snapshot,
} from '@gearbox/contracts';
import type { CompiledNode } from './compile';
import { describeSchemaErrors, schemaErrors } from './json-schema';
import { resolveTool } from './resolve-tool';

function templatedPointers(value: Json, pointer = ''): string[] {
  if (typeof value === 'string') return value.includes('{{') ? [pointer] : [];
  if (!isJsonObject(value) && !Array.isArray(value)) return [];
  return Object.entries(value).flatMap(([key, member]) =>
    templatedPointers(member, `${pointer}/${key.replaceAll('~', '~0').replaceAll('/', '~1')}`),
  );
}

/** Checks a node against the catalog. */
export class NodeChecker {
  readonly errors: Finding[] = [];
  private readonly chatModels: Set<string>;
  private place: string | null = null;

  constructor(private readonly snapshot: Snapshot) {
    this.chatModels = new Set(modelsOf(snapshot, 'chat').map(({ name }) => name));
  }

  check({ node, place }: CompiledNode): void {
    this.place = place;
    switch (node.type) {
      case 'llm':
        this.checkModel(node.model);
        return this.checkSchema(node.output_schema, place);
      case 'tool':
        return this.guarded(() => {
          const { input_schema } = resolveTool(this.snapshot, node.tool);
          if (node.arguments !== undefined) this.checkArguments(node.tool, input_schema, node.arguments);
        });
      case 'retrieve':
        if (node.knowledge_base === undefined) return this.guarded(() => defaultKnowledgeBase(this.snapshot));
        return this.checkNames('knowledge_base', this.snapshot.knowledgeBases, node.knowledge_base);
      case 'loop':
        if ((node.each === undefined) === (node.until === undefined))
          this.report('invalid_node', 'A loop takes either "each" or "until".');
        return;
      case 'agent':
        if ((node.app === undefined) === (node.prompt === undefined))
          return this.report('invalid_node', 'An agent takes either "prompt" or "app".');
        return node.app === undefined ? this.checkAgent(node) : this.checkNames('app', this.snapshot.apps, node.app);
      case 'team':
        if (new Set(node.members.map(({ name }) => name)).size < node.members.length)
          this.report('duplicate_id', 'Two members have the same name.');
        for (const agent of [...node.members, node.planner, node.judge]) if (agent) this.checkAgent(agent);
        return;
      case 'skill': {
        const skill = this.snapshot.skills.get(node.skill);
        if (skill) this.guarded(() => this.checkModel(skillModel(skill, this.snapshot)));
        return this.checkNames('skill', this.snapshot.skills, node.skill);
      }
      case 'branch':
      case 'approval':
    }
  }

  checkSchema(schema: JsonObject | undefined, place: string | null): void {
    this.place = place;
    if (schema) this.guarded(() => schemaErrors(schema, null));
  }

  private checkAgent({ model, tools = [], skills = [], knowledge = [], agents = [] }: AgentSpec): void {
    this.checkModel(model);
    for (const tool of tools)
      this.guarded(() => resolveTool(this.snapshot, typeof tool === 'string' ? tool : tool.name));
    this.checkNames('skill', this.snapshot.skills, skills);
    this.checkNames('knowledge_base', this.snapshot.knowledgeBases, knowledge);
    this.checkNames('app', this.snapshot.apps, agents);
  }

  private checkModel(choice: ModelChoice | undefined): void {
    if (typeof choice !== 'string' && !Array.isArray(choice)) {
      if (this.chatModels.size === 0) this.report('unknown_model', NO_MODEL);
      else if (choice === undefined) this.guarded(() => this.checkModel(defaultChatModel(this.snapshot)));
      return;
    }
    for (const name of [choice].flat())
      if (!this.chatModels.has(name)) this.report('unknown_model', `No provider offers the chat model "${name}".`);
  }

  private checkNames(kind: string, known: ReadonlyMap<string, unknown>, names: string | string[]): void {
    for (const name of [names].flat())
      if (!known.has(name)) this.report(`unknown_${kind}`, `There is no ${kind.replace('_', ' ')} "${name}".`);
  }

  /** Holds against the arguments only what no value of their expressions could mend. */
  private checkArguments(tool: string, schema: JsonObject, given: Json): void {
    const templated = templatedPointers(given);
    const certain = schemaErrors(schema, given).filter(({ instancePath, schemaPath }) => {
      if (templated.includes(instancePath)) return false;
      const dependsOnValues = /\/(anyOf|oneOf|if|then|else|not|enum|const|contains|uniqueItems)\b/.test(schemaPath);
      return !(dependsOnValues && templated.some((pointer) => pointer.startsWith(`${instancePath}/`)));
    });
    if (certain.length > 0)
      this.report('invalid_arguments', `The arguments do not fit "${tool}": ${describeSchemaErrors(certain)}.`);
  }

  private guarded(check: () => unknown): void {
    try {
      check();
    } catch (error) {
      if (!(error instanceof GearboxError)) throw error;
      this.report(error.code, error.message);
    }
  }

  private report(code: string, message: string): void {
    this.errors.push({ code, node: this.place, message });
  }
}
