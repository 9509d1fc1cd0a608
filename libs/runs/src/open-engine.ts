import { Catalog, Changes } from '@gearbox/catalog';
import { builtInApps } from '@gearbox/composites';
import { assertSharedStorage, exitWith, migrate, Platform, type Settings } from '@gearbox/platform';
import { CpuShares } from './engine/cpu-shares';
import { Engine } from './engine/engine';
import { SignalUrls } from './engine/signal-urls';
import { APP_FIGURES } from './figures/app-figures';
import { canaryReviewer } from './figures/canary';
import { figureTrimmer } from './figures/daily-figures';
import { USAGE } from './figures/usage';
import { MIGRATIONS } from './migrations';
import { History } from './store/history/history';
import { Partitions } from './store/partitions';
import { RedisHealth } from './store/redis-health';
import { RunStore } from './store/run-store';
import { RUN_LOG, spanExporter } from './telemetry/export';
import { Metrics } from './telemetry/metrics';
import { Triggers } from './triggers/triggers';
import { WEBHOOKS } from './upkeep/webhooks';

export interface OpenEngine {
  platform: Platform;
  engine: Engine;
  changes: Changes;
  health: RedisHealth;
  metrics: Metrics;
  triggers: Triggers;
}

/** What the API and the workers both begin with. It refuses a Redis, a store or a master key that they must not work with. */
export async function openEngine(settings: Settings, service: string): Promise<OpenEngine> {
  const platform = await Platform.open(settings, service);
  const partitions = await Partitions.open(platform);
  const health = new RedisHealth(platform, partitions);
  await health.check();
  await assertSharedStorage(platform);
  const history = await History.open(platform);
  await migrate(platform, MIGRATIONS);
  health.watch(exitWith);

  const catalog = await Catalog.open(platform, builtInApps);
  const changes = new Changes(catalog, platform.outbound);
  const store = new RunStore(platform, catalog, history, partitions, health.memory);
  const observers = [
    USAGE,
    APP_FIGURES,
    figureTrimmer(store.totals),
    canaryReviewer(store, catalog, changes),
    WEBHOOKS,
    RUN_LOG,
  ];
  if (platform.tracer) observers.push(spanExporter(store, platform.tracer, settings.GEARBOX_TRACE_CONTENT));
  const services = {
    log: platform.log,
    observers,
    conversations: store.conversations,
    timers: store.timers,
    memory: health.memory,
    largeResults: platform.largeResults,
    cpu: new CpuShares(),
    checks: new CpuShares(),
    signalUrls: new SignalUrls(settings, catalog.vault.seals),
  };
  const engine = new Engine(store, catalog, services);
  return {
    platform,
    engine,
    changes,
    health,
    metrics: new Metrics(store, health),
    triggers: new Triggers(platform, engine, health),
  };
}
