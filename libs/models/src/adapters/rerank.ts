import type { Attempt } from '../attempt';
import { VendorError } from '../vendor-error';
import { withExtraBody } from './adapter';
import { parseResponse, post } from './post';

interface Ranked {
  index: number;
  relevance_score: number;
}

interface RerankResponse {
  results?: Ranked[];
  data?: Ranked[];
  usage?: { total_tokens?: number };
  meta?: { tokens?: { input_tokens?: number } };
}

/** A score for each document, in the documents' order. */
export async function rerank(query: string, documents: string[], attempt: Attempt): Promise<number[]> {
  const body = withExtraBody(
    { model: attempt.candidate.id, query, documents, top_n: documents.length },
    attempt.candidate,
  );
  let text = '';
  await post(attempt, '/rerank', body, {
    read(piece) {
      text += piece;
      return false;
    },
  });
  const { results, data, usage, meta } = parseResponse<RerankResponse>(text);
  attempt.reportUsage(usage?.total_tokens ?? meta?.tokens?.input_tokens, 0);
  const scores = new Map((results ?? data ?? []).map(({ index, relevance_score }) => [index, relevance_score]));
  return documents.map((_, index) => {
    const score = scores.get(index);
    if (typeof score === 'number') return score;
    throw new VendorError('passing', `it sent no score for document ${index + 1} of ${documents.length}`);
  });
}
