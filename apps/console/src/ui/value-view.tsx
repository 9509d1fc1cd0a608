import { type ReactNode, useState } from 'react';
import { formatCount, formatValue } from '../i18n/format';
import { t } from '../i18n/t';
import { Button, CopyButton } from './button';

const SHOWN_CHARACTERS = 20_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|\b(?:true|false|null)\b|-?\d[\d.e+-]*)/;

function highlighted(json: string): ReactNode {
  return json.split(JSON_TOKEN).map((piece, index) =>
    index % 2 === 0 ? (
      piece
    ) : (
      <span key={index} data-token={piece.endsWith(':') ? 'name' : piece.startsWith('"') ? 'string' : 'literal'}>
        {piece}
      </span>
    ),
  );
}

/** Any value, as text. A tool's result may have megabytes, so a long one is shown in full only on request. */
export function ValueView({ title, value }: { title: string; value: unknown }): ReactNode {
  const [isWhole, setWhole] = useState(false);
  const text = formatValue(value);
  const isLong = text.length > SHOWN_CHARACTERS;
  const isProse = typeof value === 'string';
  return (
    <section className="value-view" aria-label={title}>
      <header>
        <h3 className="truncate">{title}</h3>
        <CopyButton text={text} />
      </header>
      <pre data-prose={isProse} tabIndex={0}>
        {isLong ? (isWhole ? text : `${text.slice(0, SHOWN_CHARACTERS)}…`) : isProse ? text : highlighted(text)}
      </pre>
      {isLong && !isWhole && (
        <Button tone="quiet" onClick={() => setWhole(true)}>
          {t('Show all {count} characters', { count: formatCount(text.length) })}
        </Button>
      )}
    </section>
  );
}
