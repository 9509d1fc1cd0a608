import { GearboxError, stringifyJson } from '@gearbox/contracts';

/** A step as a condition sees it. */
export interface NamedStep {
  id: string;
  isModel: boolean;
}

export interface Condition {
  /** @param offeredTo the words that a model step is told it may answer, which come from every condition */
  cel(offeredTo: (id: string) => string[]): string;
  /** The node ids it reads. */
  reads: string[];
  /** The words with which it compares a model's answer. */
  choices: { id: string; word: string }[];
}

const TOKEN =
  /"(?:[^"\\]|\\.)*"|(?<![\p{L}\p{M}\p{N}_])'(?:[^'\\]|\\.)*'|\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?)?(?![\p{L}\p{M}\p{N}_])|\d+(?:\.\d+)?(?![\p{L}\p{M}\p{N}_])|\.\??[\p{L}\p{M}\p{N}_]+|[\p{L}\p{M}\p{N}_][\p{L}\p{M}\p{N}_-]*|[=!<>]=|&&|\|\||\S/gu;
const KEYWORDS = new Map([
  ['and', '&&'],
  ['or', '||'],
  ...['input', 'true', 'false', 'null', 'in'].map((word) => [word, word] as const),
]);

/** Their first argument names a variable. */
const MACROS = ['.all', '.exists', '.exists_one', '.filter', '.map'];

const isWord = (token = ''): boolean => /^[\p{L}\p{N}_]/u.test(token);
const isQuoted = (token = ''): boolean => /^["']./.test(token);
const isEquality = (token = ''): boolean => token === '==' || token === '!=';
const continuesValue = (token = ''): boolean => /^[.([]/.test(token);
const endsField = (token = ''): boolean => token === 'input' || /^[.)\]]/.test(token);
const unquote = (token: string): string =>
  (isQuoted(token) ? token.slice(1, -1).replace(/\\(.)/g, '$1') : token).trim();

/** Asked for one word, models still put it in quotes or bold, and end it as a sentence. */
const AROUND_A_WORD = '\\s*`"\'“”‘’「」';
const AFTER_A_WORD = `${AROUND_A_WORD}.。!！`;

const ANY_WORD = `[^${AFTER_A_WORD},，、?？]+`;

const patternOf = (words: string[]): string =>
  words.map((word) => word.toLowerCase().replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')).join('|');

const answers = (id: string, pattern: string): string =>
  `${id}.lowerAscii().matches(${stringifyJson(`^[${AROUND_A_WORD}]*(${pattern})[${AFTER_A_WORD}]*$`)})`;

/** No answer, a sentence and "rejected" all differ from "reject", and none of them is a decision against it. */
function answersOtherThan(id: string, word: string, offered: string[]): string {
  const isOtherWord = `${answers(id, ANY_WORD)} && !${id}.lowerAscii().contains(${stringifyJson(word.toLowerCase())})`;
  return `!${answers(id, patternOf([word]))} && (${answers(id, patternOf(offered))} || ${isOtherWord})`;
}

/** A list's items as they were written, since one such as `call back` or `10:00` is several tokens. */
function itemsOf(tokens: RegExpExecArray[]): string[] {
  const items: string[] = [];
  let first: RegExpExecArray | undefined;
  for (const token of tokens) {
    if (/^[,，、]$/.test(token[0])) first = undefined;
    else if (first) items[items.length - 1] = token.input.slice(first.index, token.index + token[0].length);
    else items.push((first = token)[0]);
  }
  return items;
}

/** Turns a step's condition into CEL: a bare word is a string, and a model's answer is compared in any case. */
export function compileCondition(step: string, source: string, steps: ReadonlyMap<string, NamedStep>): Condition {
  const matches = [...source.matchAll(TOKEN)];
  const tokens = matches.map(([token]) => token);
  const reads = new Set<string>();
  const choices: Condition['choices'] = [];
  const parts: (string | Condition['cel'])[] = [];
  const variables = new Set(tokens.filter((_, at) => MACROS.includes(tokens[at - 2] ?? '') && tokens[at - 1] === '('));
  let readsInput = false;
  let wordsEnd = -1;

  const refuse = (reason: string): never => {
    throw new GearboxError('invalid_request', `The condition of step "${step}" is not valid: ${reason}.`);
  };
  const isLiteral = (at: number): boolean =>
    (isWord(tokens[at]) || isQuoted(tokens[at])) && !continuesValue(tokens[at + 1]);
  const modelAt = (at: number): NamedStep | undefined => {
    const named = steps.get(tokens[at] ?? '');
    return named?.isModel && !continuesValue(tokens[at + 1]) ? named : undefined;
  };
  const compare = ({ id }: NamedStep, operator: string, literals: string[]): void => {
    const words = literals.map(unquote);
    reads.add(id);
    choices.push(...words.map((word) => ({ id, word })));
    // A model that failed under `on_error: continue` has decided nothing, either way.
    const hasAnswered = `type(${id}) == string`;
    parts.push(
      operator === '!='
        ? (offeredTo) => `(${id} == null || ${hasAnswered} && ${answersOtherThan(id, words[0]!, offeredTo(id))})`
        : `(${hasAnswered} && ${answers(id, patternOf(words))})`,
    );
  };

  for (let at = 0; at < tokens.length; at++) {
    const token = tokens[at]!;
    const next = tokens[at + 1];
    const [left, right] = [modelAt(at), modelAt(at + 2)];
    const listEnd = left && next === 'in' && tokens[at + 2] === '[' ? tokens.indexOf(']', at) : -1;
    // A step is often named after the word that selects it, so beside a model's answer a word is never a step.
    if (isEquality(next) && (left ? isLiteral(at + 2) : right && isLiteral(at))) {
      compare((left ?? right)!, next!, [left ? tokens[at + 2]! : token]);
      at += 2;
    } else if (left && listEnd > 0) {
      compare(left, '==', itemsOf(matches.slice(at + 3, listEnd)));
      at = listEnd;
    } else if (steps.has(token) && !((isEquality(tokens[at - 1]) || at < wordsEnd) && isLiteral(at))) {
      reads.add(steps.get(token)!.id);
      parts.push(steps.get(token)!.id);
    } else {
      readsInput ||= token === 'input';
      // What a field is looked for in is a list of words, as what it is compared with is a word.
      if (token === 'in' && next === '[' && endsField(tokens[at - 1])) wordsEnd = tokens.indexOf(']', at);
      const isBareWord = isWord(token) && isLiteral(at) && Number.isNaN(Number(token)) && !variables.has(token);
      // A misspelt step would otherwise be a string, and its comparison quietly false for ever.
      if (isBareWord && !KEYWORDS.has(token) && isEquality(next) && isLiteral(at + 2))
        refuse(`"${token}" is not a step`);
      parts.push(KEYWORDS.get(token) ?? (isBareWord ? stringifyJson(token) : token));
    }
  }
  if (reads.size === 0 && !readsInput) refuse('it names no step and not the input');
  const cel: Condition['cel'] = (offeredTo) =>
    parts.map((part) => (typeof part === 'string' ? part : part(offeredTo))).join(' ');
  return { cel, reads: [...reads], choices };
}
