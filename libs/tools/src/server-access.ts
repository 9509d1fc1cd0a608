import {
  type DiscoveredTool,
  type McpServerDefinition,
  type Registered,
  stringifyJson,
  type Tenant,
} from '@gearbox/contracts';
import type { ThrottledCall } from '@gearbox/platform';

export type Server = Registered<McpServerDefinition>;

/** One step's way to an MCP server or an API. */
export interface Access<Definition> {
  tenant: Tenant;
  server: Registered<Definition>;
  signal: AbortSignal;
  /** In epoch milliseconds. */
  deadline: number;
  /** The step's place in the queue for the rate limit. */
  caller: Pick<ThrottledCall, 'waiter' | 'isBatch'>;
  secret(alias: string): Promise<string>;
  /** Masks a value that was made from a secret. */
  hide(secret: string): void;
}

export interface ServerAccess extends Access<McpServerDefinition> {
  /** Told each time the tools are listed, which a server's notice of change may cause long after the step. */
  onTools(tools: DiscoveredTool[]): Promise<void>;
  /** Asked now and then, so that a deleted server's process does not linger. */
  isRegistered(): Promise<boolean>;
}

/** Equal for two definitions that lead to the same server in the same way. */
export function addressOf({ transport, endpoint, command, args, env, auth, headers, trusted }: Server): string {
  return stringifyJson([transport, endpoint, command, args, env, auth, headers, trusted]);
}
