import { GearboxError } from '@gearbox/contracts';
import ipaddr from 'ipaddr.js';
import { LRUCache } from 'lru-cache';
import { lookup } from 'node:dns/promises';
import { Agent, buildConnector, type Dispatcher, EnvHttpProxyAgent, fetch as undiciFetch } from 'undici';
import type { Settings } from './settings';

// Callers own their deadlines, and a model may think for longer than undici's five minutes.
const NO_TIMEOUTS = { headersTimeout: 0, bodyTimeout: 0 };
// A proxy's loopback is not ours.
const NEVER_PROXIED = ['localhost', '127.0.0.1', '[::1]'];
const RECHECK_MS = 30_000;

type ProxySettings = Partial<Pick<Settings, 'HTTPS_PROXY' | 'NO_PROXY'>>;

/** All HTTP to addresses that users name. Untrusted callers reach only public addresses and GEARBOX_ALLOW_HOSTS. */
export class Outbound {
  private readonly open: Dispatcher;
  private readonly guarded: Dispatcher;

  /** @param allowed host names, addresses and CIDR ranges; a name or an address may carry a port */
  constructor(
    private readonly allowed: readonly string[],
    { HTTPS_PROXY, NO_PROXY = '' }: ProxySettings = {},
  ) {
    const connectTo = buildConnector({});
    // Connecting to the very address that was checked leaves no room for DNS to change its answer.
    const connect: buildConnector.connector = (options, done) => {
      this.permittedAddress(options.hostname, options.port || (options.protocol === 'https:' ? '443' : '80')).then(
        (address) => connectTo({ ...options, hostname: address }, done),
        (error: Error) => done(error, null),
      );
    };
    if (!HTTPS_PROXY) {
      this.open = new Agent(NO_TIMEOUTS);
      this.guarded = new Agent({ ...NO_TIMEOUTS, connect });
      return;
    }
    const noProxy = NO_PROXY.trim() === '*' ? '*' : [NO_PROXY, ...NEVER_PROXIED].join();
    const proxied = { ...NO_TIMEOUTS, httpProxy: '', httpsProxy: HTTPS_PROXY, noProxy };
    this.open = new EnvHttpProxyAgent(proxied);
    // Behind a proxy a look-up may be slow to fail, so not every request waits for one.
    const checked = new LRUCache<string, true>({
      max: 1000,
      ttl: RECHECK_MS,
      ignoreFetchAbort: true,
      fetchMethod: (origin) => this.check(origin).then(() => true),
    });
    // The proxy looks the name up again. Whatever it finds must still hold a certificate for that name.
    this.guarded = new EnvHttpProxyAgent({ ...proxied, connect }).compose((dispatch) => (options, handler) => {
      checked
        .fetch(String(options.origin))
        .then(() => dispatch(options, handler))
        .catch((error: Error) => handler.onResponseError?.(null as never, error));
      return true;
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
  async check(url: string, shownAs?: string): Promise<void> {
    const { hostname, port, protocol } = new URL(url);
    await this.permittedAddress(
      hostname.replace(/^\[|\]$/g, ''),
      port || (protocol === 'https:' ? '443' : '80'),
      shownAs,
    ).catch((error: unknown) => {
      if (error instanceof GearboxError) throw error;
    });
  }

  async close(): Promise<void> {
    await Promise.all([this.open.destroy(), this.guarded.destroy()]);
  }

  private async permittedAddress(host: string, port: string, shownAs = host): Promise<string> {
    const addresses = (await lookup(host, { all: true })).sort((a, b) => a.family - b.family);
    const permitted = addresses.find(({ address }) => this.permits(host, address, port));
    if (permitted) return permitted.address;
    throw new GearboxError(
      'address_refused',
      `${shownAs} is on a private network. The operator can register it, or list it in GEARBOX_ALLOW_HOSTS.`,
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
