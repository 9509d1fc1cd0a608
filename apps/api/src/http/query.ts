import { GearboxError, parseOrRefuse } from '@gearbox/contracts';
import type { FastifyInstance } from 'fastify';
import { type ApiRequest, rulesOf } from './request';

const LONGEST_QUOTED_NAME = 100;
/** Taken as not given, a variable that is not set would give an untried version every run, or show one user what all have said. */
const NEVER_EMPTY = ['canary', 'draft', 'user'];

/** A public key may travel in the URL. The gate reads it, so no route names it. */
const isCredential = (request: ApiRequest, name: string): boolean =>
  name === 'key' && rulesOf(request).access === 'ask';

function findUnknownParameter(request: ApiRequest): GearboxError | undefined {
  const { access, query, speaks, ignoresQuery } = rulesOf(request);
  if (!access || speaks || ignoresQuery) return undefined;
  const shape = query?.shape ?? {};
  const unknown = Object.keys(request.query).find(
    (name) => !Object.hasOwn(shape, name) && !isCredential(request, name),
  );
  if (unknown === undefined) return undefined;
  const known = Object.keys(shape).join(', ') || 'none';
  return new GearboxError(
    'invalid_request',
    `The query parameter "${unknown.slice(0, LONGEST_QUOTED_NAME)}" is unknown. This route takes ${known}.`,
  );
}

/** If it were ignored, a misspelt filter would list everything, and a misspelt "groups" would publish a document. */
export function refuseUnknownParameters(server: FastifyInstance): void {
  server.addHook('onRequest', (request, _reply, done) => done(findUnknownParameter(request as ApiRequest)));
}

/** An empty parameter, as in `?status=`, is one that was not given. */
export function readQuery(request: ApiRequest): unknown {
  const { query } = rulesOf(request);
  if (!query) return {};
  const empty = NEVER_EMPTY.find((name) => request.query[name] === '');
  if (empty) throw new GearboxError('invalid_request', `"${empty}" is empty. Give it a value, or leave it out.`);
  const given = Object.entries(request.query).filter(([name, value]) => value !== '' && !isCredential(request, name));
  return parseOrRefuse(query, Object.fromEntries(given), 'The query');
}
