import type { Json } from '@gearbox/sdk';
import { parse } from 'yaml';

/** JSON or YAML, read as the API reads them. The round trip turns what only YAML can say into plain JSON. */
export const readSource = (text: string): Json =>
  JSON.parse(JSON.stringify(parse(text, { merge: true, logLevel: 'error' }) ?? null)) as Json;
