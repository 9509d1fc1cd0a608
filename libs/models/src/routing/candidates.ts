import {
  type Auth,
  capabilitiesOf,
  chooseModels,
  defaultChatModel,
  GearboxError,
  type HttpAccess,
  type ModelChoice,
  type ModelKind,
  modelsOf,
  NO_MODEL,
  type ProvidedModel,
  type Snapshot,
  stringifyJson,
  type Tenant,
  type Vendor,
  vendorOf,
  VENDORS,
} from '@gearbox/contracts';
import { tenantPrefix, Throttle } from '@gearbox/platform';

/** One model at one provider, with all that follows from the catalog worked out once. */
export interface Candidate extends ProvidedModel {
  vendor: Vendor;
  /** The vendor's name for the model. */
  id: string;
  baseUrl: URL;
  /** The same in the parts that a request needs. A route goes between the path and the query. */
  base: { origin: string; path: string; search: string };
  access?: HttpAccess;
  capabilities: ReadonlySet<string>;
  /** Set if the provider or the model has limits. */
  throttle?: Throttle;
  /** The lower of the provider's and the model's, or Infinity. */
  tokensPerMinute: number;
  /** For messages. */
  label: string;
  /** Marks the turns that it wrote. */
  origin: string;
  healthKey: string;
}

const MAX_REMEMBERED_CHOICES = 1000;
const candidatesByChoice = new WeakMap<Snapshot, Map<string, Candidate[]>>();

function accessOf(
  { key_alias, auth, headers }: ProvidedModel['provider'],
  { keyHeader: name }: Vendor,
): HttpAccess | undefined {
  if (!key_alias) return auth || headers ? { auth, headers } : undefined;
  const byKey: Auth = name ? { type: 'header', name, key_alias } : { type: 'bearer', key_alias };
  return { auth: byKey, headers };
}

function candidateOf(tenant: Tenant, { provider, model }: ProvidedModel): Candidate {
  const id = model.id ?? model.name;
  const baseUrl = new URL(provider.base_url ?? VENDORS[provider.protocol].baseUrl);
  const vendor = vendorOf(provider.protocol, baseUrl.hostname, id);
  const limited = [
    { name: provider.name, limits: provider },
    { name: `${provider.name}:${id}`, limits: model },
  ].filter(({ limits }) => limits.rate_limit_per_minute ?? limits.tokens_per_minute ?? limits.max_concurrency);
  return {
    provider,
    model,
    vendor,
    id,
    baseUrl,
    base: { origin: baseUrl.origin, path: baseUrl.pathname.replace(/\/$/, ''), search: baseUrl.search },
    access: accessOf(provider, vendor),
    capabilities: new Set(capabilitiesOf(model)),
    throttle: limited.length > 0 ? new Throttle(tenant, limited) : undefined,
    tokensPerMinute: Math.min(provider.tokens_per_minute ?? Infinity, model.tokens_per_minute ?? Infinity),
    label: `${model.name} at ${provider.name}`,
    origin: `${provider.protocol}:${provider.name}:${id}`,
    // With the version in it, a provider that has been corrected starts with a clean record.
    healthKey: `${tenantPrefix(tenant)}health:${provider.name}:${provider.version}:${baseUrl.host}:${id}`,
  };
}

function whyNone(snapshot: Snapshot, kind: ModelKind, given: ModelChoice | undefined): string {
  const choice = given ?? defaultChatModel(snapshot);
  const known = [...new Set(modelsOf(snapshot, kind).map(({ name }) => name))].join(', ');
  if (typeof choice === 'string' || Array.isArray(choice))
    return `No provider offers the ${kind} model ${[choice].flat().join(' or ')}. On offer: ${known || 'none'}.`;
  return choice && known ? `No chat model has ${(choice.needs ?? []).join(' and ')}.` : NO_MODEL;
}

/** Everything that a choice allows, in order of preference. Never empty. */
export function candidatesFor(snapshot: Snapshot, kind: ModelKind, choice?: ModelChoice): readonly Candidate[] {
  let byChoice = candidatesByChoice.get(snapshot);
  if (!byChoice) candidatesByChoice.set(snapshot, (byChoice = new Map()));
  const key = typeof choice === 'string' ? `${kind}:${choice}` : `${kind}${stringifyJson(choice)}`;
  let candidates = byChoice.get(key);
  if (!candidates) {
    candidates = chooseModels(snapshot, kind, choice).map((provided) => candidateOf(snapshot.tenant, provided));
    if (candidates.length === 0) throw new GearboxError('unknown_model', whyNone(snapshot, kind, choice));
    if (byChoice.size < MAX_REMEMBERED_CHOICES) byChoice.set(key, candidates);
  }
  return candidates;
}
