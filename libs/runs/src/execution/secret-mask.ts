import type { Json } from '@gearbox/contracts';

const MASK = '[secret]';
/** Masking anything shorter would garble ordinary text. */
const SHORTEST_SECRET = 6;

/** Hides the secrets that a step was given, in the spellings that a server is likely to echo. */
export class SecretMask {
  private readonly spellings = new Set<string>();

  add(secret: string): void {
    if (secret.length < SHORTEST_SECRET) return;
    this.spellings.add(secret).add(encodeURIComponent(secret.toWellFormed())).add(JSON.stringify(secret).slice(1, -1));
  }

  text(text: string): string {
    let masked = text;
    for (const spelling of this.spellings) masked = masked.replaceAll(spelling, MASK);
    return masked;
  }

  value(value: Json): Json {
    if (typeof value === 'string') return this.text(value);
    if (typeof value !== 'object' || value === null) return value;
    if (Array.isArray(value)) return value.map((item) => this.value(item));
    return Object.fromEntries(Object.entries(value).map(([key, member]) => [this.text(key), this.value(member)]));
  }
}
