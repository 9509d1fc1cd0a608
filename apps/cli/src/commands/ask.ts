import type { Ask, Gearbox } from '@gearbox/sdk';
import { connect } from '../connection';

/** The answer goes to stdout, and the thinking to stderr. */
export async function printAnswer(client: Gearbox, request: Ask): Promise<void> {
  for await (const frame of client.ask(request)) {
    if ('thinking' in frame) process.stderr.write(frame.thinking);
    else if ('content' in frame) process.stdout.write(frame.content);
    else if (frame.error) throw new Error(`\n${frame.error.message}`);
    else
      console.log(
        ['\n', ...frame.citations.map(({ n, title, url, document_id }) => `[${n}] ${title} (${url ?? document_id})\n`)]
          .join('\n')
          .replace(/\n\n\[/g, '\n[')
          .trimEnd(),
      );
  }
}

export function ask(q: string, { mode, conversation }: Omit<Ask, 'q'>): Promise<void> {
  return printAnswer(connect(), { q, mode, conversation });
}
