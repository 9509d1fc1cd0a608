import type { Json } from '@gearbox/sdk';
import { connect } from '../connection';

export async function run(
  app: string,
  text: string | undefined,
  { conversation }: { conversation?: string },
): Promise<void> {
  const input = text !== undefined && /^\s*[[{]/.test(text) ? (JSON.parse(text) as Json) : text;
  for await (const { event, data } of connect().runs.stream({ app, input, conversation })) {
    if (event === 'step.finished') console.error(`${data.status.padEnd(9)} ${data.node}`);
    if (event === 'run.waiting') console.error(`waiting   ${data.node}`);
    if (event !== 'run.finished') continue;
    if (data.status !== 'succeeded') throw new Error(data.error?.message ?? 'The run was cancelled.');
    console.log(typeof data.output === 'string' ? data.output : JSON.stringify(data.output, null, 2));
  }
}
