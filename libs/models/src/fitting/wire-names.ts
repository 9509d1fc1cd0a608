import { createHash } from 'node:crypto';

// What every vendor accepts, so that a name stays the same when a conversation moves between them.
const VALID_NAME = /^[A-Za-z_][\w-]{0,63}$/;
const MAX_LENGTH = 64;
const DIGEST_LENGTH = 9;

/** Nine letters and digits, which is also the one shape of call id that every vendor takes. */
export const digestOf = (text: string): string =>
  createHash('sha256').update(text).digest('hex').slice(0, DIGEST_LENGTH);

export const isPlainName = (name: string): boolean => VALID_NAME.test(name);

const plainForm = (name: string): string => name.replace(/[^\w-]/g, '_').replace(/^(?![A-Za-z_])/, '_');

/** A two-way map between our names for tools, or for one tool's arguments, and those a model sees. It depends on the set of names, not on their order. */
export class WireNames {
  private readonly wireNames = new Map<string, string>();
  private readonly ownNames = new Map<string, string>();

  constructor(own: string[] | undefined) {
    if (!own) return;
    const names = new Set(own);
    for (const name of names) if (isPlainName(name)) this.pair(name, name);
    const invalid = [...names].filter((name) => !isPlainName(name)).sort();
    const claims = new Map<string, number>();
    for (const plain of invalid.map(plainForm)) claims.set(plain, (claims.get(plain) ?? 0) + 1);
    for (const name of invalid) this.assign(name, claims.get(plainForm(name)) === 1);
  }

  /** Also for a name that earlier turns used and that is no longer on offer. */
  toWire(name: string): string {
    return this.wireNames.get(name) ?? this.assign(name, true);
  }

  /** A name that the model made up comes back as it is. */
  fromWire(name: string): string {
    return this.ownNames.get(name) ?? name;
  }

  private assign(name: string, mayBePlain: boolean): string {
    const plain = plainForm(name);
    let wire = plain;
    for (let salt = 0; (salt === 0 && !mayBePlain) || wire.length > MAX_LENGTH || this.ownNames.has(wire); salt++) {
      wire = `${plain.slice(0, MAX_LENGTH - DIGEST_LENGTH - 1)}_${digestOf(`${salt}${name}`)}`;
    }
    return this.pair(name, wire);
  }

  private pair(name: string, wire: string): string {
    this.wireNames.set(name, wire);
    this.ownNames.set(wire, name);
    return wire;
  }
}
