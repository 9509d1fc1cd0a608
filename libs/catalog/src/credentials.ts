import {
  type ApiDefinition,
  GearboxError,
  type Graph,
  isJsonObject,
  type Json,
  type McpServerDefinition,
  type ProviderDefinition,
  webhookOptionsOf,
} from '@gearbox/contracts';
import type { StoredApi } from './apis/stored-api';

/** A definition that reaches outside, and so may be given a credential. */
export type Connection = Partial<ProviderDefinition & McpServerDefinition & Pick<StoredApi, 'imported'>>;
export const isConnection = (kind: string): boolean => ['providers', 'mcp-servers', 'apis'].includes(kind);
/** Every address that it sends requests to. */
export const addressesOf = ({ imported, base_url = imported?.base_url, endpoint, auth }: Connection): string[] =>
  [base_url, endpoint, auth?.type === 'oauth2' ? auth.token_url : undefined].filter((address) => address !== undefined);

type IsSecretName = (name: string) => boolean;

const MASK = '[secret]';
/** A URL, so that the graph stays valid, of a domain that never resolves. */
const HIDDEN_URL = 'https://hidden.invalid/';
/** An API's document is its maker's text, whose examples often look like keys. */
const FOREIGN_FIELDS = ['openapi', 'imported'];
const CREDENTIAL_NAME = /(^|[_-])(api[_-]?key|key|token|secret|password|passwd|credentials?|authorization)$/i;
const CREDENTIAL_SHAPE = new RegExp(
  String.raw`\b(${[
    String.raw`(sk|xox[abp]|glpat|nvapi)-[\w-]{20}[\w-]*`,
    String.raw`(gsk|hf|r8|gh[pousr]|github_pat|[sr]k_(live|test))_[A-Za-z0-9]{20}[A-Za-z0-9]*`,
    String.raw`(xai|pplx|csk)-[A-Za-z0-9]{20}[A-Za-z0-9]*`,
    String.raw`(gbx_|AIza)[\w-]{35}[\w-]*`,
    String.raw`AKIA[A-Z0-9]{16}`,
  ].join('|')})`,
);
/** Words give one of these between two of them at most, and random text at nearly every other character. */
const CHANGE_OF_CLASS = /[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])/g;
const MOST_CHANGES_IN_A_NAME = 7;

/** No list of vendors' prefixes is complete, so this goes by how unlike a name the text is. */
function looksRandom(text: string): boolean {
  const hasLongRun = text.split(/[_.-]/).some((run) => run.length >= (/\d/.test(run) ? 20 : 32));
  return hasLongRun || (text.match(CHANGE_OF_CLASS)?.length ?? 0) > MOST_CHANGES_IN_A_NAME;
}

function holdsCredential(text: string): boolean {
  const url = URL.parse(text);
  return (
    CREDENTIAL_SHAPE.test(text) ||
    (url !== null && (url.password !== '' || [...url.searchParams.keys()].some((name) => CREDENTIAL_NAME.test(name))))
  );
}

/** Replaces each string at any depth. `path` ends with the string's own field. */
function mapStrings(value: Json, replace: (text: string, path: string[]) => string, path: string[] = []): Json {
  if (path.length === 1 && FOREIGN_FIELDS.includes(path[0] as string)) return value;
  if (typeof value === 'string') return replace(value, path);
  if (Array.isArray(value)) return value.map((item, index) => mapStrings(item, replace, [...path, String(index)]));
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([field, item]) => [field, mapStrings(item, replace, [...path, field])]),
  );
}

function isPastedKey(text: string, path: string[], isSecretName: IsSecretName): boolean {
  if (path.at(-1) !== 'key_alias') return CREDENTIAL_SHAPE.test(text);
  return !isSecretName(text) && (CREDENTIAL_SHAPE.test(text) || looksRandom(text));
}

function placeOfCredential(body: Json, isSecretName: IsSecretName): string | undefined {
  const definition = body as Connection;
  if (addressesOf(definition).some((address) => holdsCredential(address) || new URL(address).username !== ''))
    return 'its URL';
  const isCredentialFlag = (arg: string): boolean =>
    arg.startsWith('--') && CREDENTIAL_NAME.test(arg.split('=')[0] as string);
  const paths = Object.values((body as ApiDefinition).operations ?? {}).map(({ path }) =>
    path.replace(/[^?&=]*=\{[^}]*\}/g, ''),
  );
  if (paths.some((path) => holdsCredential(`http://api${path}`))) return "an operation's path";
  if (definition.args?.some((arg) => holdsCredential(arg) || isCredentialFlag(arg))) return 'args';
  let place = (['env', 'headers'] as const)
    .flatMap((field) =>
      Object.entries(definition[field] ?? {})
        .filter(([name, value]) => typeof value === 'string' && (CREDENTIAL_NAME.test(name) || holdsCredential(value)))
        .map(([name]) => `${field}.${name}`),
    )
    .at(0);
  mapStrings(body, (text, path) => {
    // Saving a definition as it was shown would put the mask in place of the value.
    if (text === MASK || isPastedKey(text, path, isSecretName)) place ??= path.join('.');
    return text;
  });
  return place;
}

/** Viewers read definitions, names and their history, so a credential in any of them is out for good. */
export function refuseCredentials(kind: string, name: string, body: Json, isSecretName: IsSecretName): void {
  if (kind === 'secrets' && !isSecretName(name) && CREDENTIAL_SHAPE.test(name))
    throw new GearboxError(
      'invalid_request',
      'The name of this secret looks like a credential. Give it a name, and send the credential as "value".',
    );
  const { webhook } = body as Graph;
  if (kind === 'apps' && webhook && webhookOptionsOf(webhook).url === HIDDEN_URL)
    throw new GearboxError(
      'invalid_request',
      `apps/${name} was read with a viewer's key, which hides its webhook's URL. Read it with an admin's key.`,
    );
  const place = isConnection(kind) || kind === 'triggers' ? placeOfCredential(body, isSecretName) : undefined;
  if (place)
    throw new GearboxError(
      'invalid_request',
      `${kind}/${name} seems to have a credential in ${place}. Store it as a secret first, and give that secret's name as "key_alias".`,
    );
}

/** For showing a version that was stored before such a credential was refused. */
export function maskCredentials(kind: string, body: Json, isSecretName: IsSecretName): Json {
  if (!isConnection(kind)) return body;
  return mapStrings(body, (text, path) => (isPastedKey(text, path, isSecretName) ? MASK : text));
}

/** Many receivers ask for nothing but their URL, and any part of it may be the secret. */
export function hideWebhookUrl(kind: string, body: Json): Json {
  if (kind !== 'apps' || !isJsonObject(body) || body.webhook === undefined) return body;
  return { ...body, webhook: isJsonObject(body.webhook) ? { ...body.webhook, url: HIDDEN_URL } : HIDDEN_URL };
}
