import { GoogleGenAI, type Models } from '@google/genai';
import type { Attempt } from '../attempt';
import { withExtraBody } from './adapter';
import { sdkOptions } from './sdk-options';

export function geminiModels(attempt: Attempt): Models {
  const { apiKey, baseURL, fetch: send } = sdkOptions(attempt);
  // The SDK's own `extraBody` would win over the call's settings, a budget's cap among them.
  const sendWithExtras: typeof fetch = (url, init) =>
    send(url, {
      ...init,
      body: JSON.stringify(withExtraBody(JSON.parse(init?.body as string) as object, attempt.candidate)),
    });
  const httpOptions = { baseUrl: baseURL, fetch: attempt.candidate.model.extra_body ? sendWithExtras : send };
  return new GoogleGenAI({ apiKey, vertexai: false, httpOptions }).models;
}
