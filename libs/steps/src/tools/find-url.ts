const WITH_SCHEME = /\bhttps?:\/\/([^\s"`<>]+)/i;
/** A host needs a path, a query or a port here, or it could be a file's name. */
const WITHOUT_SCHEME = /(?<![\w.@/-])((?:(?:[a-z\d-]+\.)+[a-z\d-]+|localhost)(?::\d+|[/?])[^\s"`<>]*)/i;
const HOST_ALONE = /^["'`\s]*((?:[a-z\d-]+\.)+[a-z]{2,})["'`\s]*$/i;
const LONGEST_TEXT = 4000;

/** The URL in a model's answer, which may have words, quotes or a curl command around it. */
export function findUrl(answer: string): string | null {
  const text = answer.slice(0, LONGEST_TEXT);
  if (/^\W*none\b/i.test(text) && !/^\W*none[\w-]*\.\w/i.test(text)) return null;
  const found = (WITH_SCHEME.exec(text) ?? WITHOUT_SCHEME.exec(text) ?? HOST_ALONE.exec(text))?.[1];
  if (!found) return null;
  const url = found.split(/\]\(|[。，；）」]/)[0]!.replace(/['.,;*]+$/, '');
  return url.includes('(') ? url : url.replace(/\)+$/, '');
}
