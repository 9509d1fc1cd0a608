import {
  defaultChatModel,
  GearboxError,
  type ModelChoice,
  type ModelDefinition,
  NO_MODEL,
  type ProviderDefinition,
  type Registered,
  type Snapshot,
} from '@gearbox/contracts';
import { tenantPrefix } from '@gearbox/platform';

type ModelKind = NonNullable<ModelDefinition['kind']>;

const DEFAULT_BASE_URLS = {
  openai: 'https://api.openai.com/v1',
  'openai-responses': 'https://api.openai.com/v1',
  anthropic: 'https://api.anthropic.com',
  gemini: 'https://generativelanguage.googleapis.com',
};

/** One model at one provider. */
export interface Candidate {
  provider: Registered<ProviderDefinition>;
  model: ModelDefinition;
  /** The vendor's name for the model. */
  id: string;
  baseUrl: URL;
  capabilities: ReadonlySet<string>;
  /** For messages. */
  label: string;
  /** Marks the turns that it wrote. */
  origin: string;
  healthKey: string;
}

interface Offer {
  all: Candidate[];
  byChoice: Map<string, Candidate[]>;
}

const MAX_REMEMBERED_CHOICES = 1000;
const offers = new WeakMap<Snapshot, Offer>();

function offerOf(snapshot: Snapshot): Offer {
  let offer = offers.get(snapshot);
  if (offer) return offer;
  const all = [...snapshot.providers.values()].flatMap((provider) =>
    provider.models.map((model): Candidate => {
      const id = model.id ?? model.name;
      const baseUrl = new URL(provider.base_url ?? DEFAULT_BASE_URLS[provider.protocol]);
      return {
        provider,
        model,
        id,
        baseUrl,
        capabilities: new Set(model.capabilities?.length ? model.capabilities : ['tools']),
        label: `${model.name} at ${provider.name}`,
        origin: `${provider.protocol}:${provider.name}:${id}`,
        // With the version in it, a provider that has been corrected starts with a clean record.
        healthKey: `${tenantPrefix(snapshot.tenant)}health:${provider.name}:${provider.version}:${baseUrl.host}:${id}`,
      };
    }),
  );
  offers.set(snapshot, (offer = { all, byChoice: new Map() }));
  return offer;
}

function named(all: Candidate[], names: string[], kind: ModelKind): Candidate[] {
  const offering = (name: string): Candidate[] => all.filter(({ model }) => model.name === name);
  const direct = names.flatMap(offering);
  if (direct.length === 0) {
    const known = [...new Set(all.map(({ model }) => model.name))].join(', ') || 'none';
    throw new GearboxError(
      'unknown_model',
      `No provider offers the ${kind} model ${names.join(' or ')}. On offer: ${known}.`,
    );
  }
  // Vectors of two models cannot be compared, so only another provider of the same model can stand in.
  const fallbacks = kind === 'embedding' ? [] : direct.flatMap(({ model }) => model.fallbacks ?? []);
  return [...new Set([...direct, ...fallbacks.flatMap(offering)])];
}

function resolve(snapshot: Snapshot, kind: ModelKind, wanted: ModelChoice | undefined): Candidate[] {
  const all = offerOf(snapshot).all.filter(({ model }) => (model.kind ?? 'chat') === kind);
  const choice = wanted ?? defaultChatModel(snapshot);
  if (choice === undefined) throw new GearboxError('unknown_model', NO_MODEL);
  if (typeof choice === 'string' || Array.isArray(choice)) return named(all, [choice].flat(), kind);
  const { needs = [] } = choice;
  const able = all.filter(({ capabilities }) => needs.every((need) => capabilities.has(need)));
  if (able.length > 0) return able;
  throw new GearboxError('unknown_model', all.length > 0 ? `No chat model has ${needs.join(' and ')}.` : NO_MODEL);
}

/** Everything that a choice allows, in order of preference. Never empty. */
export function candidatesFor(snapshot: Snapshot, kind: ModelKind, choice?: ModelChoice): readonly Candidate[] {
  const { byChoice } = offerOf(snapshot);
  const key = `${kind}${JSON.stringify(choice)}`;
  let candidates = byChoice.get(key);
  if (!candidates) {
    candidates = resolve(snapshot, kind, choice);
    if (byChoice.size < MAX_REMEMBERED_CHOICES) byChoice.set(key, candidates);
  }
  return candidates;
}
