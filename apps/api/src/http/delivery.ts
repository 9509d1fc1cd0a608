import { charsetOf, decodeWhole, GearboxError, type Json } from '@gearbox/contracts';
import { TextDecoder } from 'node:util';
import { bodyText, decodeBody, isCompressed, readJson } from './body';
import { type ApiRequest, mediaTypeOf } from './request';

type Field = [name: string, value: string];

/** A name that is repeated gives a list. */
function formOf(fields: Iterable<Field>): Json {
  const form = new Map<string, string | string[]>();
  for (const [name, value] of fields) {
    const earlier = form.get(name);
    if (Array.isArray(earlier)) earlier.push(value);
    else form.set(name, earlier === undefined ? value : [earlier, value]);
  }
  return Object.fromEntries(form);
}

/** For the charset that the sender names, if it is known and is not UTF-8. */
function otherDecoderFor({ headers }: ApiRequest): TextDecoder | undefined {
  try {
    const decoder = new TextDecoder(charsetOf(headers['content-type'] ?? ''));
    return decoder.encoding === 'utf-8' ? undefined : decoder;
  } catch {
    return undefined;
  }
}

/** `URLSearchParams` takes every escape for UTF-8, so each byte is first made a character of its own. */
function fieldsIn(decoder: TextDecoder, bytes: Buffer): Field[] {
  const widened = bytes
    .toString('latin1')
    .replace(/%([89a-f][\da-f])/gi, (_escape, hex: string) =>
      encodeURIComponent(String.fromCharCode(parseInt(hex, 16))),
    );
  const read = (text: string): string => decodeWhole(decoder, Buffer.from(text, 'latin1'));
  return [...new URLSearchParams(widened)].map(([name, value]) => [read(name), read(value)]);
}

async function multipartFields({ body, headers }: ApiRequest): Promise<Field[]> {
  const reading = new Response(body, { headers: { 'content-type': headers['content-type'] ?? '' } }).formData();
  const form = await reading.catch(() => {
    throw new GearboxError('bad_request', 'The body is not valid multipart/form-data.');
  });
  return [...form].map(([name, value]) => {
    if (typeof value === 'string') return [name, value];
    throw new GearboxError('unsupported_media_type', `"${name}" is a file, and this form may hold only text.`);
  });
}

/** What another service posts: JSON, a form's fields or plain text. curl calls JSON a form unless it is told otherwise. */
export async function decodeDelivery(request: ApiRequest): Promise<Json> {
  const { body } = request;
  const type = mediaTypeOf(request);
  if (body?.length && type === 'multipart/form-data') return formOf(await multipartFields(request));
  const isForm = type === 'application/x-www-form-urlencoded';
  if (!body?.length || !(isForm || /^text\/|xml$/.test(type))) return decodeBody(request);
  const decoder = isCompressed(request) ? undefined : otherDecoderFor(request);
  const text = decoder ? decodeWhole(decoder, body) : bodyText(request);
  if (!/^\s*[[{]/.test(text))
    return isForm ? formOf(decoder ? fieldsIn(decoder, body) : new URLSearchParams(text)) : text;
  try {
    return readJson(text);
  } catch (error) {
    // Text may begin with a bracket too, as a line of a log does.
    if (!isForm && error instanceof GearboxError && error.code === 'bad_request') return text;
    throw error;
  }
}
