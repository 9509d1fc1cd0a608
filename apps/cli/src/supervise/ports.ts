import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';

/** The port that could be listened on just now. 0 asks for any free one. */
export async function freePort(port: number, host: string): Promise<number> {
  const server = createServer().listen(port, host);
  await once(server, 'listening');
  const found = (server.address() as AddressInfo).port;
  await once(server.close(), 'close');
  return found;
}
