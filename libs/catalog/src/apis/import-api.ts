import {
  type ApiDefinition,
  asText,
  GearboxError,
  HTTP_METHODS,
  httpUrlSchema,
  isJsonObject,
  type Json,
  type JsonObject,
  LIMITS,
  messageOf,
  nestsTooDeep,
  type Operation,
  parseJson,
  PATH_PARAMETER,
  stringifyJson,
  type Tenant,
} from '@gearbox/contracts';
import { readYaml } from '@gearbox/platform';
import { setImmediate as yieldToOthers } from 'node:timers/promises';
import { listOr, objectOr, OpenApiDocument } from './openapi-document';
import { openApiOperation, type OperationSource } from './openapi-operation';
import type { ImportedApi, StoredApi } from './stored-api';
import { writtenOperation } from './written-operation';

const MOST_OPERATIONS = 5000;
/** Operations that share a body or a parameter each hold a copy of its top level. */
const MOST_IMPORTED_BYTES = 2 * LIMITS.bodyBytes;
const MOST_WARNINGS = 50;

const refusal = (id: string, reason: string): GearboxError => new GearboxError('invalid_request', `${id}: ${reason}`);
const excess = (id: string, limit: string): GearboxError => new GearboxError('limit_exceeded', `${id}: ${limit}`);

async function readDocument(id: string, openapi: JsonObject | string, tenant: Tenant): Promise<JsonObject> {
  let root: unknown = openapi;
  if (typeof openapi === 'string') {
    const text = openapi.replace(/^\uFEFF/, '');
    try {
      root = parseJson(/^\s*\{\s*"/.test(text) ? text : await readYaml(tenant, text));
    } catch (error) {
      throw error instanceof GearboxError ? error : refusal(id, `"openapi" is not JSON or YAML. ${messageOf(error)}`);
    }
  }
  if (nestsTooDeep(root)) throw excess(id, `"openapi" may nest ${LIMITS.bodyNesting} deep.`);
  if (isJsonObject(root) && (/^3(\.|$)/.test(asText(root.openapi)) || /^2(\.0)?$/.test(asText(root.swagger))))
    return root;
  throw refusal(id, '"openapi" must hold an OpenAPI 3 or Swagger 2 document itself, not its address.');
}

function firstServer(servers: Json | undefined): string | undefined {
  const { url, variables } = objectOr(listOr(servers)[0]);
  if (typeof url !== 'string') return undefined;
  return url.replace(PATH_PARAMETER, (whole, name: string) =>
    asText(objectOr(objectOr(variables)[name]).default ?? whole),
  );
}

function addressIn({ servers, host, basePath = '', schemes }: JsonObject): string | undefined {
  if (typeof host !== 'string') return firstServer(servers);
  const isPlainOnly = listOr(schemes).includes('http') && !listOr(schemes).includes('https');
  return `${isPlainOnly ? 'http' : 'https'}://${host}${asText(basePath)}`;
}

function sourcesIn(document: OpenApiDocument, warn: (message: string) => void): OperationSource[] {
  const names = new Set<string>();
  const sources: OperationSource[] = [];
  for (const [path, written] of Object.entries(objectOr(document.root.paths))) {
    if (path.startsWith('x-')) continue;
    let pathItem: JsonObject = {};
    try {
      pathItem = document.resolve(written);
    } catch (error) {
      warn(`${path} is left out, since ${messageOf(error)}.`);
    }
    for (const method of HTTP_METHODS) {
      const operation = pathItem[method.toLowerCase()];
      if (!isJsonObject(operation)) continue;
      const byPath = [method.toLowerCase(), ...(path.match(/[\p{L}\p{N}]+/gu) ?? [])].join('_');
      const wanted = operation.operationId ? asText(operation.operationId) : byPath;
      let name = names.has(wanted) ? byPath : wanted;
      for (let copy = 2; names.has(name); copy++) name = `${byPath}_${copy}`;
      if (name !== wanted) warn(`${method} ${path} is named "${name}", since "${wanted}" is taken.`);
      names.add(name);
      if (sources.push({ name, method, path, pathItem, operation }) > MOST_OPERATIONS) return sources;
    }
  }
  return sources;
}

async function importDocument(id: string, definition: ApiDefinition, root: JsonObject): Promise<ImportedApi> {
  const { auth, headers = {}, base_url = addressIn(root) } = definition;
  if (base_url === undefined || base_url.includes('{') || !httpUrlSchema.safeParse(base_url).success)
    throw refusal(id, 'the document gives no full address of its server. Add "base_url".');
  const supplied = [...Object.keys(headers), ...(auth?.type === 'header' ? [auth.name] : [])];
  const suppliedHeaders = supplied.map((name) => name.toLowerCase());
  const document = new OpenApiDocument(root);
  const warnings: string[] = [];
  const warn = (message: string): void => void warnings.push(message);
  const sources = sourcesIn(document, warn);
  if (sources.length > MOST_OPERATIONS) throw excess(id, `an API may have ${MOST_OPERATIONS} operations.`);

  const operations: Operation[] = [];
  let bytes = 0;
  for (const source of sources) {
    try {
      const server = firstServer(source.operation.servers) ?? firstServer(source.pathItem.servers);
      if (server !== undefined && server !== addressIn(root) && server !== base_url)
        throw new Error(`it has a server of its own, ${server}`);
      const operation = await openApiOperation(document, source, base_url, suppliedHeaders);
      operations.push(operation);
      bytes += stringifyJson(operation).length;
    } catch (error) {
      warn(`"${source.name}" is left out, since ${messageOf(error)}.`);
    }
    if (bytes > MOST_IMPORTED_BYTES)
      throw excess(id, `its operations may come to ${MOST_IMPORTED_BYTES / 2 ** 20} MB. Leave some out.`);
    await yieldToOthers();
  }
  if (sources.length === 0) warn('The document has no operations.');
  const schemas = document.referredSchemas(warn);
  if (warnings.length > MOST_WARNINGS)
    warnings.splice(MOST_WARNINGS, Infinity, `There are ${warnings.length - MOST_WARNINGS} more warnings.`);
  return { base_url, operations, schemas, warnings };
}

/** A definition together with its operations. */
export async function importApi(id: string, definition: ApiDefinition, tenant: Tenant): Promise<StoredApi> {
  const { openapi, operations = {}, base_url = '' } = definition;
  const imported: ImportedApi =
    openapi === undefined
      ? {
          base_url,
          operations: Object.entries(operations).map(([name, written]) => writtenOperation(name, written)),
          schemas: {},
          warnings: [],
        }
      : await importDocument(id, definition, await readDocument(id, openapi, tenant));
  // As it will be read back, so that saving the same definition again is seen to change nothing.
  return { ...definition, imported: parseJson(stringifyJson(imported)) as ImportedApi };
}
