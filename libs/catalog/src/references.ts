import {
  type Finding,
  type Graph,
  type ModelDefinition,
  modelsOf,
  secretAliasesOf,
  type Snapshot,
} from '@gearbox/contracts';
import { validateGraph } from '@gearbox/composites';
import type { CatalogLog } from './catalog-log';

export interface Findings {
  errors: Finding[];
  warnings: Finding[];
}

const finding = (code: string, message: string): Finding => ({ code, node: null, message });

function missing(
  code: string,
  what: string,
  exists: (name: string) => boolean,
  names: (string | undefined)[],
): Finding[] {
  return names.flatMap((name) =>
    name === undefined || exists(name) ? [] : finding(code, `There is no ${what} "${name}".`),
  );
}

/** What an object names that the catalog lacks. A secret may be stored later, so its absence only warns. */
export function findingsOf(snapshot: Snapshot, kind: string, name: string): Findings {
  const models = (of: NonNullable<ModelDefinition['kind']>, ...names: (string | undefined)[]): Finding[] =>
    missing(
      'unknown_model',
      `${of} model`,
      (wanted) => modelsOf(snapshot, of).some((model) => model.name === wanted),
      names,
    );
  const secrets = (...aliases: (string | undefined)[]): Findings => ({
    errors: [],
    warnings: missing('unknown_secret', 'secret', (alias) => snapshot.secrets.has(alias), aliases),
  });
  const graphs = (...found: (Graph | undefined)[]): Findings => {
    const results = found.flatMap((graph) => (graph ? validateGraph(graph, snapshot) : []));
    return { errors: results.flatMap(({ errors }) => errors), warnings: results.flatMap(({ warnings }) => warnings) };
  };

  switch (kind) {
    case 'providers': {
      const { key_alias, auth, headers, models: own = [] } = snapshot.providers.get(name) ?? {};
      const fallbacks = own.flatMap((model) => models(model.kind ?? 'chat', ...(model.fallbacks ?? [])));
      return {
        errors: [],
        warnings: [...secrets(key_alias, ...secretAliasesOf({ auth, headers })).warnings, ...fallbacks],
      };
    }
    case 'mcp-servers': {
      const { auth, headers, env } = snapshot.servers.get(name) ?? {};
      return secrets(...secretAliasesOf({ auth, headers }), ...secretAliasesOf({ headers: env }));
    }
    case 'apis':
      return secrets(...secretAliasesOf(snapshot.apis.get(name) ?? {}));
    case 'knowledge-bases': {
      const base = snapshot.knowledgeBases.get(name);
      return {
        errors: [
          ...models('embedding', base?.embedding_model),
          ...models('rerank', base?.rerank_model),
          ...models('chat', base?.caption_model),
        ],
        warnings: [],
      };
    }
    case 'settings': {
      const { chat_model, light_model, knowledge_base, ask_servers = [] } = snapshot.defaults;
      const bases = missing('unknown_knowledge_base', 'knowledge base', (base) => snapshot.knowledgeBases.has(base), [
        knowledge_base,
      ]);
      const servers = missing('unknown_server', 'MCP server', (server) => snapshot.servers.has(server), ask_servers);
      return { errors: [...models('chat', chat_model, light_model), ...bases, ...servers], warnings: [] };
    }
    case 'skills': {
      const skill = snapshot.skills.get(name);
      if (skill?.format !== 'steps') return graphs();
      const { errors, warnings } = graphs(skill.graph);
      return { errors: [...errors, ...models('chat', skill.model)], warnings };
    }
    case 'apps':
      return graphs(snapshot.apps.get(name)?.stable.graph, snapshot.apps.get(name)?.canary?.graph);
    case 'triggers': {
      const trigger = snapshot.triggers.get(name);
      const errors = missing('unknown_app', 'app', (app) => snapshot.apps.has(app), [trigger?.app]);
      return { ...secrets(trigger?.webhook?.key_alias), errors };
    }
    default:
      return { errors: [], warnings: [] };
  }
}

/** A snapshot holds no drafts, so to it an app that has nothing else does not exist. */
export function explainDrafts(findings: Finding[], log: CatalogLog): Finding[] {
  return findings.map((found) => {
    const app = found.code === 'unknown_app' ? /"(.+?)"/.exec(found.message)?.[1] : undefined;
    if (app === undefined || !log.draft(app)) return found;
    const message = `The app "${app}" has only a draft, which gets no runs. Save that draft by itself and promote it, then save this.`;
    return { ...found, message };
  });
}

/** A finding as one line, which begins with its place. */
export const describeFinding = (object: string, { node, message }: Finding): string =>
  `${node === null ? object : `${object}/${node}`}: ${message}`;

/** A finding that an object has in one snapshot, and did not have in the one before. */
export interface Breakage {
  /** As `kind/name`. */
  object: string;
  finding: Finding;
  isError: boolean;
  /** An app that Gearbox brings. */
  isBuiltIn: boolean;
}

/** Whatever gains a finding is a user of what changed, so no second list of who may name what is needed. */
export function breakagesBetween(before: Snapshot, after: Snapshot): Breakage[] {
  const names = {
    providers: after.providers.keys(),
    'mcp-servers': after.servers.keys(),
    apis: after.apis.keys(),
    'knowledge-bases': after.knowledgeBases.keys(),
    settings: ['defaults'],
    skills: after.skills.keys(),
    apps: after.apps.keys(),
    triggers: after.triggers.keys(),
  };
  function breakagesOf(kind: string, name: string): Breakage[] {
    const { errors, warnings } = findingsOf(after, kind, name);
    if (errors.length + warnings.length === 0) return [];
    const object = `${kind}/${name}`;
    const earlier = findingsOf(before, kind, name);
    const known = new Set([...earlier.errors, ...earlier.warnings].map((each) => describeFinding(object, each)));
    const isBuiltIn = kind === 'apps' && after.apps.get(name)?.stable.version === 0;
    return [...errors, ...warnings]
      .filter((each) => !known.has(describeFinding(object, each)))
      .map((each) => ({ object, finding: each, isError: errors.includes(each), isBuiltIn }));
  }
  return Object.entries(names).flatMap(([kind, ofKind]) => [...ofKind].flatMap((name) => breakagesOf(kind, name)));
}

/** One warning for each object and cause, however many of its nodes share the cause. */
export function describeBreakages(breakages: Breakage[]): string[] {
  const lines = breakages
    .filter(({ isError, isBuiltIn }) => isError || !isBuiltIn)
    .map(
      ({ object, finding: { message }, isError }) =>
        `${isError ? 'This breaks' : 'This affects'} ${object}: ${message}`,
    );
  return [...new Set(lines)];
}

/** What a discovery of tools has broken, and what `saved` objects name that it has not found after all. */
export function breakageWarnings(before: Snapshot, after: Snapshot, saved: { kind: string; name: string }[]): string[] {
  const unresolved = saved.flatMap(({ kind, name }) =>
    findingsOf(after, kind, name).errors.map((error) => ({
      object: `${kind}/${name}`,
      finding: error,
      isError: true,
      isBuiltIn: false,
    })),
  );
  return describeBreakages([...unresolved, ...(before === after ? [] : breakagesBetween(before, after))]);
}
