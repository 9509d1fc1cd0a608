import { ApiError, type RetryRun, type Run } from '@gearbox/sdk';
import { type ReactNode, useState } from 'react';
import { useLocation } from 'wouter';
import { retryRunSchema } from '../forms/contracts';
import { withField } from '../forms/schema';
import { Field, SchemaForm } from '../forms/schema-form';
import { jsonSchemaOf, useFormSchema } from '../forms/use-form-schema';
import { t } from '../i18n/t';
import { useAction, useCatalog } from '../session/queries';
import { useSession } from '../session/session';
import { Button } from '../ui/button';
import { FormDialog } from '../ui/dialog';
import { Notice } from '../ui/notice';

export function RetryDialog({ run, onClose }: { run: Run; onClose: () => void }): ReactNode {
  const [request, setRequest] = useState<RetryRun>({});
  const [unknownNode, setUnknownNode] = useState(run.unknown_outcomes?.[0] ?? null);
  const [hasHappened, setHappened] = useState<boolean>();
  const isCancelled = run.status === 'cancelled';
  const schema = useFormSchema(jsonSchemaOf(retryRunSchema), 'retry');
  const retry = useAction(
    (client) =>
      client.runs.retry(run.id, {
        ...request,
        node: unknownNode ?? undefined,
        // A cancelled run calls nothing again, so either answer settles its call.
        output: hasHappened ? (request.output ?? null) : isCancelled ? null : undefined,
      }),
    {
      onSuccess: onClose,
      // A run that failed for another reason may have cut a tool call short. The refusal names it.
      onError(error) {
        const [node] = (error instanceof ApiError && (error.problem.nodes as string[] | undefined)) || [];
        if (!node || node === unknownNode) return;
        setUnknownNode(node);
        setHappened(undefined);
      },
    },
  );
  const { may } = useSession();
  const [, navigate] = useLocation();
  const { app, version, input, user } = run;
  const attachments = run.attachments?.map(({ id }) => id);
  const serving = useCatalog('apps').data?.find(({ name }) => name === app)?.version;
  // A runner cannot list the apps, and so cannot tell whether there is a newer version.
  const mayBeOutdated = app !== null && (may.inspect ? serving !== undefined && serving !== version : true);
  const startAnew = useAction((client) => client.runs.start({ app: app as string, input, attachments, user }), {
    onSuccess: ({ id }) => navigate(`/runs/${id}`),
  });
  return (
    <FormDialog
      title={t('Retry the run')}
      action={t('Retry')}
      status={{ isPending: retry.isPending, error: startAnew.error ?? retry.error }}
      onSubmit={retry.mutate}
      onClose={onClose}
      extraActions={
        mayBeOutdated && (
          <Button isBusy={startAnew.isPending} onClick={() => startAnew.mutate()}>
            {t("Run on today's version")}
          </Button>
        )
      }
    >
      {mayBeOutdated && (
        <Notice tone="warning">
          {t(
            "A retry keeps the graph that this run began with. A new run of the same input on today's version does every step again.",
          )}
        </Notice>
      )}
      {!isCancelled && (
        <p>
          {t('Steps that finished keep their results. The rest run again, with the providers and servers of today.')}
        </p>
      )}
      {unknownNode && (
        <>
          <Notice tone="warning">
            {t('The call of "{node}" was sent and never answered. Look in the other system before you go on.', {
              node: unknownNode,
            })}
          </Notice>
          <Field
            name="happened"
            isRequired
            schema={{
              type: 'boolean',
              title: t('Did the call take effect?'),
              description: isCancelled ? undefined : t('If not, it is sent again.'),
            }}
            value={hasHappened}
            onChange={(value) => setHappened(value as boolean | undefined)}
          />
          {hasHappened && (
            <Field
              name="output"
              schema={{ title: t('Its result'), description: t('Text or JSON.') }}
              value={request.output}
              onChange={(output) => setRequest(withField(request, 'output', output))}
            />
          )}
        </>
      )}
      {!isCancelled && <SchemaForm schema={schema} hidden={['node', 'output']} value={request} onChange={setRequest} />}
    </FormDialog>
  );
}
