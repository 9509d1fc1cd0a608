import { type JSONRPCMessage, ReadBuffer, serializeMessage, type Transport } from '@modelcontextprotocol/client';
import { Fault, MAX_MESSAGE_BYTES } from './faults';
import { ProcessGroup } from './process-group';

const KEPT_STDERR = 1500;

/** Unlike the SDK's, it passes on nothing of the worker's environment but PATH, and ends the whole process group. */
export class StdioTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;

  private group: Promise<ProcessGroup> | undefined;
  private isClosed = false;
  private stderrTail = '';
  private readonly lines = new ReadBuffer({ maxBufferSize: MAX_MESSAGE_BYTES });

  constructor(
    private readonly program: { command: string; args: string[]; env: Record<string, string> },
    private readonly onOversized: () => void,
  ) {}

  /** What the process last wrote to stderr, which is usually why it ended. */
  get lastWords(): string {
    // The first line of a cut tail could be the second half of a secret, which the mask would miss.
    return (this.stderrTail.length < KEPT_STDERR ? this.stderrTail : this.stderrTail.replace(/^.*/, '')).trim();
  }

  async start(): Promise<void> {
    const { command, args, env } = this.program;
    this.group = ProcessGroup.start(command, args, { PATH: process.env.PATH, ...env });
    const { leader } = await this.group;
    leader.stdout.on('data', (chunk: Buffer) => this.receive(chunk));
    leader.stderr
      .setEncoding('utf8')
      .on('data', (text: string) => (this.stderrTail = (this.stderrTail + text).slice(-KEPT_STDERR)));
    leader.stdin.on('error', (error) => this.onerror?.(error));
    leader.once('close', () => void this.close());
  }

  async send(message: JSONRPCMessage): Promise<void> {
    const { stdin } = (await this.group!).leader;
    await new Promise<void>((resolve, reject) => {
      // A message counts only once its line has ended, so a failed write was not delivered.
      stdin.write(serializeMessage(message), (error) =>
        error ? reject(new Fault('stale', 'the process has ended')) : resolve(),
      );
    });
  }

  async close(): Promise<void> {
    if (!this.isClosed) {
      this.isClosed = true;
      this.onclose?.();
    }
    await this.group?.then(
      (group) => group.end(),
      () => {},
    );
  }

  private receive(chunk: Buffer): void {
    try {
      this.lines.append(chunk);
    } catch {
      return this.onOversized();
    }
    for (;;) {
      try {
        const message = this.lines.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }
}
