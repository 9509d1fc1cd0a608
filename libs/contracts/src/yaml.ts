import { Document, isMap, isScalar, LineCounter, type Node, parseDocument, visit } from 'yaml';
import type { Json } from './json';
import { parseJson, stringifyJson } from './json-text';

/** YAML as JSON text. Going through JSON refuses what only YAML can say, such as a value that holds itself. */
export function yamlToJson(text: string): string {
  const lineCounter = new LineCounter();
  const lineOf = ({ range }: Node): number => lineCounter.linePos(range?.[0] ?? 0).line;
  // The library's own check of keys compares each with all those before it.
  const options = { merge: true, intAsBigInt: true, uniqueKeys: false, logLevel: 'error', lineCounter } as const;
  const document = parseDocument(text, options);
  // Before the library's errors, which say nothing useful of `{{ name }} and more`.
  visit(document, {
    Map(_index, { items, flow }) {
      const seen = new Set<unknown>();
      for (const { key } of items) {
        if (flow && isMap(key))
          throw new Error(
            `Put the template at line ${lineOf(key)} in quotes, as in '{{ input.name }}'. Without them YAML takes it for a map`,
          );
        if (!isScalar(key)) continue;
        // Each merge key is a symbol of its own.
        const name = typeof key.value === 'symbol' ? key.value : String(key.value);
        if (seen.has(name)) throw new Error(`Map keys must be unique at line ${lineOf(key)}`);
        seen.add(name);
      }
    },
  });
  const [error] = document.errors;
  if (error) throw error;
  return stringifyJson(document.toJS() ?? null);
}

/** The one reader of definitions in YAML. An empty text is null. */
export const parseYaml = (text: string): Json => parseJson(yamlToJson(text)) as Json;

/** YAML that `parseYaml` reads back as it was. */
export function stringifyYaml(value: unknown): string {
  const document = new Document(value, { aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_key, scalar) {
      // Bare, the first would merge maps. As a block, lines of only spaces would lose them.
      if (scalar.value === '<<' || (typeof scalar.value === 'string' && scalar.value.trim() === ''))
        scalar.type = 'QUOTE_DOUBLE';
      // Written out, it would be read as an exact integer.
      if (typeof scalar.value === 'number' && Math.abs(scalar.value) > Number.MAX_SAFE_INTEGER) scalar.format = 'EXP';
    },
  });
  // Spread over lines, a quoted text gains a backslash for a line that is one space.
  return document.toString({ lineWidth: 0, doubleQuotedMinMultiLineLength: Infinity });
}
