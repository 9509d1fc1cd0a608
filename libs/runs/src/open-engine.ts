import { Catalog } from '@gearbox/catalog';
import { builtInApps } from '@gearbox/composites';
import { assertSharedStorage, Platform, type Settings } from '@gearbox/platform';
import { Engine } from './engine/engine';
import { Metrics } from './telemetry/metrics';
import { RedisHealth } from './upkeep/redis-health';

/** What the API and the workers both begin with. It refuses a Redis, a store or a master key that they must not work with. */
export async function openEngine(
  settings: Settings,
  service: string,
): Promise<{ engine: Engine; health: RedisHealth; metrics: Metrics }> {
  const platform = await Platform.open(settings, service);
  const health = new RedisHealth(platform);
  await health.start();
  await assertSharedStorage(platform);
  return {
    engine: new Engine(platform, await Catalog.open(platform, builtInApps)),
    health,
    metrics: new Metrics(platform.redis, health),
  };
}
