import { setTimeout as sleep } from 'node:timers/promises';
import { ModelServer } from './doubles/model-server';
import { restartEverything, underLoad } from './support/load';
import { Stack } from './support/stack';

test('restarting every process under load fails no run', async () => {
  const [stack, model] = await Promise.all([Stack.start(), ModelServer.start()]);
  try {
    model.reply = ({ prompt }) => sleep(200, prompt);
    await stack.addModels(model.url);
    const { succeeded, failures } = await underLoad(stack, 10, () => restartEverything(stack));
    expect(failures).toEqual([]);
    expect(succeeded).toBeGreaterThanOrEqual(30);
  } finally {
    await Promise.all([stack.stop(), model.stop()]);
  }
}, 120_000);
