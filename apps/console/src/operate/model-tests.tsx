import type { Gearbox, ModelCall, ModelDefinition } from '@gearbox/sdk';
import { FlaskConical } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { formatDuration } from '../i18n/format';
import { t } from '../i18n/t';
import { useAction, useCatalog } from '../session/queries';
import { Button } from '../ui/button';
import { ErrorNotice, Warnings } from '../ui/notice';
import { Badge } from '../ui/status';
import { DefaultMark } from './default-mark';

interface Tested {
  durationMs: number;
  /** Of the providers that were tried before the one that answered. */
  failures: string[];
}

async function testModel(client: Gearbox, { name, kind }: ModelDefinition): Promise<Tested> {
  const began = performance.now();
  if (kind === 'embedding') {
    await client.gateway.embed({ model: name, input: 'A test.' });
    return { durationMs: performance.now() - began, failures: [] };
  }
  // A run, unlike a gateway call, can be told to make one attempt.
  const { id, error } = await client.runs.run({
    graph: {
      nodes: [{ id: 'test', type: 'llm', model: name, prompt: 'Answer with the word OK.', retries: 0 }],
      timeout_seconds: 60,
    },
  });
  if (error) throw Object.assign(new Error(), error);
  const durationMs = performance.now() - began;
  const calls = (await client.runs.steps(id)).items.flatMap(({ calls }) => calls as unknown as ModelCall[]);
  const failures = calls
    .filter(({ error }) => error)
    .map(({ provider, model, error }) => `${provider}/${model}: ${error}`);
  return { durationMs, failures };
}

function ModelTest({ model }: { model: ModelDefinition }): ReactNode {
  const { name, kind = 'chat' } = model;
  const chosen = useCatalog('settings').data?.[0]?.body.chat_model;
  const test = useAction((client) => testModel(client, model));
  return (
    <section className="stack tight" aria-label={name}>
      <div className="row">
        <b className="truncate grow">{name}</b>
        {test.data && (
          <Badge tone="success">{t('Answered in {time}', { time: formatDuration(test.data.durationMs) })}</Badge>
        )}
        {kind === 'chat' && chosen && <DefaultMark isDefault={name === chosen} choice={{ chat_model: name }} />}
        <Button icon={FlaskConical} isBusy={test.isPending} onClick={() => test.mutate()}>
          {t('Test')}
        </Button>
      </div>
      <ErrorNotice error={test.error} />
      <Warnings warnings={test.data?.failures} />
    </section>
  );
}

/** A small real call to each model, by whichever of its providers an app would get. */
export function ModelTests(): ReactNode {
  const all = (useCatalog('providers').data ?? []).flatMap(({ body }) => body.models);
  const models = new Map(all.filter(({ kind }) => kind !== 'rerank').map((model) => [model.name, model]));
  return (
    models.size > 0 && (
      <>
        <header className="row">
          <h2 className="grow">{t('Models')}</h2>
          <Link className="link" to="/apps">
            {t('Start from an example')}
          </Link>
        </header>
        <div className="card padded stack tight">
          {[...models].map(([name, model]) => (
            <ModelTest key={name} model={model} />
          ))}
        </div>
      </>
    )
  );
}
