import type { Pool } from '@gearbox/contracts';
import { Platform } from '@gearbox/platform';
import { Pools, QUEUE_PREFIX } from '@gearbox/runs';
import { BullModule } from '@nestjs/bullmq';
import { type DynamicModule, Module } from '@nestjs/common';
import { processorFor } from './pool.processor';

@Module({})
export class WorkerModule {
  static serving(slots: Map<Pool, number>, pools: Pools, platform: Platform): DynamicModule {
    return {
      module: WorkerModule,
      imports: [
        BullModule.forRoot({ connection: platform.redis, prefix: QUEUE_PREFIX }),
        BullModule.registerQueue(...[...slots.keys()].map((name) => ({ name }))),
      ],
      providers: [
        { provide: Pools, useValue: pools },
        { provide: Platform, useValue: platform },
        ...[...slots].map(([pool, concurrency]) => processorFor(pool, concurrency)),
      ],
    };
  }
}
