import { openEngine } from '../../libs/runs/src/open-engine';
import { startPlatform } from './redis';

// Jest loads this module afresh for each test file, so each file has its own.
export let opened: Awaited<ReturnType<typeof openEngine>>;

/** Opens an engine, with no worker, on a Redis of its own for the tests of this file. */
export function useEngine() {
  let started: Awaited<ReturnType<typeof startPlatform>>;
  beforeAll(async () => {
    started = await startPlatform();
    opened = await openEngine(started.platform.settings, 'test');
  });
  afterAll(async () => {
    opened.health.close();
    await opened.platform.close();
    await started.stop();
  });
}
