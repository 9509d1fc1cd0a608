import type {
  App,
  AppVersion,
  Defaults,
  DiscoveredTool,
  Graph,
  KnowledgeBaseDefinition,
  Registered,
  Skill,
  Snapshot,
  Tenant,
} from '@gearbox/contracts';
import { parseSkill, type SkillSource } from '@gearbox/skills';
import type { EnvironmentModels } from './environment-models';
import type { History, Release, StoredKind, Version } from './history';

export type BuiltInApps = (snapshot: Snapshot) => Map<string, Graph>;

// What is derived from a version keeps its identity from one snapshot to the next, and with it its caches.
const derived = new WeakMap<Version, unknown>();

const register = <Definition>({ body, name, version, trusted = false }: Version): Registered<Definition> => ({
  ...(body as Definition),
  name,
  version,
  trusted,
});

export class SnapshotBuilder {
  constructor(
    private readonly environment: EnvironmentModels,
    private readonly builtInApps: BuiltInApps,
  ) {}

  build(tenant: Tenant, history: History, revision = history.revision): Snapshot {
    const byName = <Value>(kind: StoredKind, derive: (version: Version) => Value): Map<string, Value> =>
      new Map(
        history
          .all(kind, revision)
          .map((version) => [
            version.name,
            (derived.get(version) ?? derived.set(version, derive(version)).get(version)) as Value,
          ]),
      );
    const appVersion = (name: string, version: number): AppVersion => ({
      version,
      graph: history.version('apps', name, version)?.body as Graph,
    });
    const apps = byName('releases', ({ name, body }): App => {
      const { stable, canary } = body as unknown as Release;
      return { stable: appVersion(name, stable), canary: canary && { ...canary, ...appVersion(name, canary.version) } };
    });
    const snapshot: Snapshot = {
      tenant,
      revision,
      providers: new Map([
        ...byName<never>('providers', register),
        ...this.environment.providers.map((provider) => [provider.name, provider] as const),
      ]),
      servers: byName<never>('mcp-servers', register),
      discovered: byName('tools', ({ body }) => body as unknown as DiscoveredTool[]),
      skills: byName('skills', ({ body, name }): Skill => parseSkill(body as SkillSource, name)),
      knowledgeBases: byName('knowledge-bases', (version) => ({
        ...register<KnowledgeBaseDefinition>(version),
        since: version.since,
      })),
      apps,
      secrets: new Set(history.all('secrets', revision).map(({ name }) => name)),
      defaults: {
        chat_model: this.environment.chat,
        ...(history.current('settings', 'defaults', revision)?.body as Defaults | undefined),
      },
      embeddingModel: this.environment.embedding,
    };
    for (const [name, graph] of this.builtInApps(snapshot))
      if (!apps.has(name)) apps.set(name, { stable: { version: 0, graph } });
    return snapshot;
  }
}
