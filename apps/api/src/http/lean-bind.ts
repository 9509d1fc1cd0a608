import { AsyncResource } from 'node:async_hooks';

type Callback = (...args: unknown[]) => unknown;

/**
 * Fastify binds a callback for each body that it reads. Node's own `bind` adds a deprecated property to it, in a way that
 * keeps the whole request in memory until the next full collection. This does the same without that property.
 */
export function useLeanBind(): void {
  AsyncResource.prototype.bind = function (this: AsyncResource, callback: Callback, thisArg?: unknown): Callback {
    const run = this.runInAsyncScope.bind(this);
    return function (this: unknown, ...args) {
      return run(callback, thisArg ?? this, ...args);
    };
  } as AsyncResource['bind'];
}
