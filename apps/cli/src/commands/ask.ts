import type { Ask, Citation, Gearbox } from '@gearbox/sdk';
import { connect } from '../connection';
import { EXIT, forStdout, type OutputOptions, printable, printJson, warn } from '../output';

export const formatCitations = (citations: Citation[]): string =>
  printable(
    citations
      .map(
        ({ n, title, url, document_id, page, sheet, slide }) =>
          `[${n}] ${title} (${url ?? document_id}${sheet ? `, sheet ${sheet}` : slide ? `, slide ${slide}` : page ? `, page ${page}` : ''})`,
      )
      .join('\n'),
  );

/** The answer goes to stdout, and the thinking to stderr. */
export async function printAnswer(client: Gearbox, request: Ask): Promise<void> {
  for await (const frame of client.ask(request)) {
    if ('thinking' in frame) process.stderr.write(printable(frame.thinking));
    else if ('content' in frame) process.stdout.write(forStdout(frame.content));
    else {
      console.log(frame.citations.length > 0 ? `\n\n${formatCitations(frame.citations)}` : '');
      for (const warning of frame.warnings ?? []) warn(warning);
      if (frame.error) throw new Error(`${frame.error.code}: ${frame.error.message}`);
      if (frame.status !== 'waiting') continue;
      console.error(`Run ${frame.run_id}: waiting for an approval or a signal.`);
      process.exitCode = EXIT.waiting;
    }
  }
}

export async function ask(q: string, { mode, conversation, json }: Omit<Ask, 'q'> & OutputOptions): Promise<void> {
  const request = { q, mode, conversation };
  if (!json) return printAnswer(connect(), request);
  const whole = { content: '', thinking: '' };
  for await (const frame of connect().ask(request)) {
    if ('thinking' in frame) whole.thinking += frame.thinking;
    else if ('content' in frame) whole.content += frame.content;
    else {
      printJson({ ...whole, ...frame });
      if (frame.error) process.exitCode = EXIT.failed;
      else if (frame.status === 'waiting') process.exitCode = EXIT.waiting;
    }
  }
}
