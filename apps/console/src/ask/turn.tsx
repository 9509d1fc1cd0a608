import { citedNumbers } from '@gearbox/contracts/citation-marks';
import type { Citation, Graph, Json, JsonObject, RunProgress, RunSummary, StoredFile } from '@gearbox/sdk';
import { useQueryClient } from '@tanstack/react-query';
import { ChevronRight, ListTree, RotateCw } from 'lucide-react';
import { type ReactNode, useDeferredValue, useEffect, useState } from 'react';
import { Link } from 'wouter';
import { formatValue } from '../i18n/format';
import { t } from '../i18n/t';
import { RunApprovals } from '../runs/approval-card';
import { EndingNotices } from '../runs/ending-notices';
import { Feedback } from '../runs/feedback';
import { RunSignals } from '../runs/signal-card';
import { useCatalog, useRead } from '../session/queries';
import { useRunProgress } from '../session/use-run-progress';
import { Button, CopyButton } from '../ui/button';
import { ErrorNotice } from '../ui/notice';
import { Status } from '../ui/status';
import { inReadersLanguage } from './gear-thoughts';
import { type Gear, GEARS } from './gears';
import { CitationContext, Markdown } from './markdown';
import { PassageDialog } from './passage-dialog';
import { SourceChips } from './source-chips';

const questionIn = (input: Json, field: string): string => formatValue((input as JsonObject | null)?.[field] ?? input);

export const answerNodesOf = ({ answer, nodes }: Graph): string[] => answer ?? nodes.slice(-1).map(({ id }) => id);

/** A workspace may save its own app under a gear's name, with other nodes. */
function useAnswerNodes(app: string | null): string[] {
  const graph = useCatalog('apps').data?.find(({ name }) => name === app)?.body;
  return graph ? answerNodesOf(graph) : ['answer'];
}

function answerIn({ result, nodes }: RunProgress, answerNodes: string[]): string {
  if (result?.status === 'succeeded') return formatValue(result.output ?? '');
  return answerNodes.flatMap((node) => nodes.get(node)?.text || []).join('\n\n');
}

function Thinking({ progress, isAtWork }: { progress: RunProgress; isAtWork: boolean }): ReactNode {
  const thoughts = [...progress.nodes].filter(([, { thinking }]) => thinking.trim());
  if (thoughts.length === 0) return null;
  return (
    <details className="thinking" open={isAtWork}>
      <summary>
        <ChevronRight />
        {isAtWork ? t('Thinking…') : t('Thought in {count} step|Thought in {count} steps', { count: thoughts.length })}
      </summary>
      <ol>
        {thoughts.map(([node, { thinking }]) => (
          <li key={node}>{inReadersLanguage(thinking.trim())}</li>
        ))}
      </ol>
    </details>
  );
}

/** A run lists its citations only once it has succeeded. Until then, they are among what its searches have found. */
function citationsIn({ result, nodes }: RunProgress, answer: string): Citation[] {
  if (result?.status === 'succeeded') return result.citations;
  const items = [...nodes.values()].flatMap(
    ({ output }) => (Array.isArray(output) ? output : []) as (Citation | null)[],
  );
  const found = new Map(items.flatMap((hit) => (hit?.chunk_id === undefined ? [] : [[hit.n, hit]])));
  const cited = new Set(citedNumbers(answer, Math.max(0, ...found.keys())));
  return [...found.values()].filter(({ n }) => cited.has(n));
}

export interface Question {
  app: string;
  q: string;
  attachments?: string[];
}

export interface TurnProps {
  summary: RunSummary;
  /** The field of the input that holds the question. */
  field?: string;
  /** By default, those of the app as it serves. */
  answerNodes?: string[];
  showFile?: (file: StoredFile) => ReactNode;
  onAskAgain: (question: Question) => void;
}

export function Turn({
  summary: { id, app, finished_at },
  field = 'q',
  answerNodes,
  showFile,
  onAskAgain,
}: TurnProps): ReactNode {
  const { progress, error } = useRunProgress(id);
  const { result } = progress;
  const { data: asked } = useRead(
    ['input', id],
    async (client, options) => {
      const { input, attachments } = await client.runs.get(id, options);
      return { input, attachments };
    },
    {
      staleTime: 'static',
    },
  );
  const servingAnswerNodes = useAnswerNodes(app);
  const answer = useDeferredValue(answerIn(progress, answerNodes ?? servingAnswerNodes));
  const waiting = [...progress.nodes].flatMap(([node, { status }]) => (status === 'waiting' ? node : [])).join();
  const [opened, open] = useState<Citation>();
  const citations = citationsIn(progress, answer);
  const gear = GEARS[app?.replace('ask-', '') as Gear] as (typeof GEARS)[Gear] | undefined;

  const queries = useQueryClient();
  useEffect(() => {
    if (result && !finished_at) void queries.invalidateQueries({ queryKey: ['conversation'] });
  }, [queries, result, finished_at]);

  return (
    <article className="turn" aria-busy={!result}>
      <p className="question">{asked ? questionIn(asked.input, field) : '…'}</p>
      {showFile && asked?.attachments && <div className="row wrap">{asked.attachments.map(showFile)}</div>}
      {gear && (
        <small className="row">
          <gear.icon />
          {t(gear.label)}
        </small>
      )}
      {gear !== GEARS.fast && <Thinking progress={progress} isAtWork={!result && !answer} />}
      <CitationContext value={{ citations, open }}>
        <Markdown text={answer} />
      </CitationContext>
      <RunApprovals runId={id} waiting={waiting} />
      {waiting && <RunSignals runId={id} waiting={waiting} />}
      {!result && !error && !waiting && <span className="typing" role="status" aria-label={t('Running')} />}
      <EndingNotices run={result} />
      <ErrorNotice error={result?.error ?? error} />
      {result && <SourceChips citations={citations} onOpen={open} />}
      {result && (
        <footer className="row wrap">
          {result.status === 'cancelled' && <Status status="cancelled" />}
          {answer && <CopyButton text={answer} />}
          {app && (result.status !== 'succeeded' || !answer.trim()) && (
            <Button
              tone="quiet"
              icon={RotateCw}
              onClick={() =>
                onAskAgain({
                  app,
                  q: questionIn(result.input, field),
                  attachments: result.attachments?.map((file) => file.id),
                })
              }
            >
              {t('Try again')}
            </Button>
          )}
          <Feedback runId={id} />
          <Link className="button" data-tone="quiet" to={`/runs/${id}`}>
            <ListTree />
            {t('Trace')}
          </Link>
        </footer>
      )}
      {opened && <PassageDialog citation={opened} onClose={() => open(undefined)} />}
    </article>
  );
}
