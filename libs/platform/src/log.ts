import { type Logger, pino } from 'pino';

export type Log = Logger;

/** JSON lines on stderr, which leaves stdout to commands and to stdio MCP servers. */
export function createLog(level: string): Log {
  return pino({ level, formatters: { level: (label) => ({ level: label }) } }, pino.destination(2));
}
