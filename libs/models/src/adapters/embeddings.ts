import type { Attempt } from '../attempt';
import type { Candidate } from '../routing/candidates';
import { errorInStream, VendorError } from '../vendor-error';
import { withExtraBody } from './adapter';
import { sdkOptions } from './sdk-options';

// OpenAI takes 300,000 tokens a request, and a token is at least a byte.
const MAX_BATCH_BYTES = 300_000;

function batchSizeOf({ model, provider, baseUrl: { hostname } }: Candidate): number {
  if (model.batch_size) return model.batch_size;
  if (provider.protocol === 'gemini') return 100;
  if (hostname.endsWith('.aliyuncs.com')) return 10;
  return hostname === 'api.openai.com' ? 256 : 32;
}

/** Batches that every candidate can take, since any of them may get any batch. */
export function embeddingBatches(texts: string[], candidates: readonly Candidate[]): string[][] {
  const size = Math.min(...candidates.map(batchSizeOf));
  const batches: string[][] = [];
  let bytes = 0;
  for (const text of texts) {
    const last = batches.at(-1);
    const length = Buffer.byteLength(text);
    if (last && last.length < size && (bytes += length) <= MAX_BATCH_BYTES) last.push(text);
    else {
      batches.push([text]);
      bytes = length;
    }
  }
  return batches;
}

async function embedWithOpenAi(input: string[], attempt: Attempt): Promise<unknown[]> {
  const { OpenAI } = await import('openai');
  // Left to itself the SDK asks for base64, and garbles the floats of a server that ignores that.
  const body = withExtraBody(
    { model: attempt.candidate.id, input, encoding_format: 'float' as const },
    attempt.candidate,
  );
  const response = await new OpenAI(sdkOptions(attempt)).embeddings.create(body);
  if (!Array.isArray(response.data)) throw errorInStream(response);
  attempt.reportUsage(response.usage?.prompt_tokens ?? response.usage?.total_tokens, 0);
  return response.data.toSorted((a, b) => a.index - b.index).map(({ embedding }) => embedding);
}

async function embedWithGemini(texts: string[], attempt: Attempt): Promise<unknown[]> {
  const { geminiModels } = await import('./gemini-client');
  // Given bare strings, newer models make one vector of them all.
  const contents = texts.map((text) => ({ role: 'user', parts: [{ text }] }));
  const { embeddings = [] } = await geminiModels(attempt).embedContent({ model: attempt.candidate.id, contents });
  return embeddings.map(({ values }) => values);
}

export async function embedBatch(texts: string[], attempt: Attempt): Promise<Float32Array[]> {
  const embed = attempt.candidate.provider.protocol === 'gemini' ? embedWithGemini : embedWithOpenAi;
  // An empty input is refused, and would take the whole batch with it.
  const vectors = await embed(
    texts.map((text) => text || ' '),
    attempt,
  );
  if (vectors.length !== texts.length)
    throw new VendorError('passing', `it sent ${vectors.length} vectors for ${texts.length} texts`);
  return vectors.map((vector) => {
    if (Array.isArray(vector) && vector.length > 0 && vector.every(Number.isFinite))
      return Float32Array.from(vector as number[]);
    throw new VendorError('refused', 'it sent a vector that is not a list of numbers');
  });
}
