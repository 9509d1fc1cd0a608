import { GearboxError } from '@gearbox/contracts';
import ipaddr from 'ipaddr.js';
import { lookup } from 'node:dns/promises';
import { Agent, buildConnector, type Dispatcher, fetch as undiciFetch } from 'undici';

// Callers own their deadlines, and a model may think for longer than undici's five minutes.
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };

/** All HTTP to addresses that users name. Untrusted callers reach only public addresses and GEARBOX_ALLOW_HOSTS. */
export class Outbound {
  private readonly open = new Agent(NO_TIMEOUTS);
  private readonly guarded: Agent;

  /** @param allowed host names, addresses and CIDR ranges; a name or an address may carry a port */
  constructor(private readonly allowed: readonly string[]) {
    const connect = buildConnector({});
    this.guarded = new Agent({
      ...NO_TIMEOUTS,
      // Connecting to the very address that was checked leaves no room for DNS to change its answer.
      connect: (options, done) => {
        this.permittedAddress(options.hostname, options.port || (options.protocol === 'https:' ? '443' : '80')).then(
          (address) => connect({ ...options, hostname: address }, done),
          (error: Error) => done(error, null),
        );
      },
    });
  }

  dispatcher(trusted: boolean): Dispatcher {
    return trusted ? this.open : this.guarded;
  }

  /** For SDKs that take a `fetch`. A refused address rejects with the `GearboxError` as its `cause`. */
  fetch(trusted: boolean): typeof fetch {
    const dispatcher = this.dispatcher(trusted);
    return ((input: string, init?: object) => undiciFetch(input, { ...init, dispatcher })) as unknown as typeof fetch;
  }

  /** Refuses early what a connection would refuse later. A name that does not resolve yet passes. */
  async check(url: string): Promise<void> {
    const { hostname, port, protocol } = new URL(url);
    await this.permittedAddress(hostname.replace(/^\[|\]$/g, ''), port || (protocol === 'https:' ? '443' : '80')).catch(
      (error: unknown) => {
        if (error instanceof GearboxError) throw error;
      },
    );
  }

  async close(): Promise<void> {
    await Promise.all([this.open.destroy(), this.guarded.destroy()]);
  }

  private async permittedAddress(host: string, port: string): Promise<string> {
    const addresses = (await lookup(host, { all: true })).sort((a, b) => a.family - b.family);
    const permitted = addresses.find(({ address }) => this.permits(host, address, port));
    if (permitted) return permitted.address;
    throw new GearboxError(
      'address_refused',
      `${host} is on a private network. The operator can register it, or list it in GEARBOX_ALLOW_HOSTS.`,
    );
  }

  private permits(host: string, address: string, port: string): boolean {
    const parsed = ipaddr.process(address);
    if (parsed.range() === 'unicast') return true;
    return this.allowed.some((entry) => {
      if (!ipaddr.isValidCIDR(entry))
        return [host, address, `${host}:${port}`, `${address}:${port}`].includes(entry.toLowerCase());
      const range = ipaddr.parseCIDR(entry);
      return range[0].kind() === parsed.kind() && parsed.match(range);
    });
  }
}
