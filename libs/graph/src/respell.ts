import { EXPRESSION_LETTER, EXPRESSION_TEXT, EXPRESSION_WORD, isLiteralWord } from '@gearbox/contracts';

const STRING_OR_VARIABLE = new RegExp(`${EXPRESSION_TEXT}|${EXPRESSION_WORD}`, 'gu');
const FOREIGN_FIELD = String.raw`(\w*(?!\w)${EXPRESSION_LETTER}+)`;
const STRING_OR_FIELD = new RegExp(
  String.raw`${EXPRESSION_TEXT}|\bhas\(((?:[^()]|\([^()]*\))*)\.(${EXPRESSION_LETTER}+)\s*\)|\.(\??)${FOREIGN_FIELD}`,
  'gu',
);
const STRING_OR_BYTES = new RegExp(String.raw`(\b[bB](?=["']))?(?:${EXPRESSION_TEXT})`, 'gu');
const NO_IDENTIFIER =
  /^(as|break|const|continue|else|for|function|if|import|let|loop|package|namespace|return|var|void|while)$|\W|^\d/;

/** Turns `input.名称` into `input["名称"]`. */
function indexFields(source: string): string {
  return source.replace(STRING_OR_FIELD, (whole, owner?: string, tested?: string, optional?: string, name?: string) => {
    // The library's `has` takes only a path of plain names.
    if (owner !== undefined)
      return /[[(]|\P{ASCII}/u.test(owner + tested) ? `(${indexFields(owner)})[?"${tested}"].hasValue()` : whole;
    return name === undefined ? whole : `[${optional}"${name}"]`;
  });
}

/** The library takes each character of `b'é'` for one byte, where CEL takes its UTF-8. */
function escapeBytes(source: string): string {
  const escaped = (text: string): string => Buffer.from(text).toString('hex').replace(/../g, '\\x$&');
  return source.replace(STRING_OR_BYTES, (whole, prefix?: string) =>
    prefix ? whole.replace(/\P{ASCII}+/gu, escaped) : whole,
  );
}

/** Nodes get called `loop`, `get-order` or `查询`, which CEL would not take for variables. `aliases` maps back to them. */
export function respell(
  source: string,
  inScope: (name: string) => boolean,
  isBuiltIn: (name: string) => boolean,
): { rewritten: string; aliases: Map<string, string> } {
  const aliases = new Map<string, string>();
  function spell(word: string): string {
    if (/^["'/]/.test(word) || isLiteralWord(word)) return word;
    // Hyphens that belong to no id are subtractions.
    if (!inScope(word)) return word.includes('-') ? word.split('-').map(spell).join('-') : word;
    if (!NO_IDENTIFIER.test(word) && !isBuiltIn(word)) return word;
    const alias = `_${Buffer.from(word).toString('hex')}`;
    aliases.set(alias, word);
    return alias;
  }
  return { rewritten: indexFields(escapeBytes(source).replace(STRING_OR_VARIABLE, spell)), aliases };
}
