import { ThumbsDown, ThumbsUp } from 'lucide-react';
import type { ReactNode } from 'react';
import { t } from '../i18n/t';
import { useAction } from '../session/queries';
import { useSession } from '../session/session';
import { useStored } from '../session/storage';
import { IconButton } from '../ui/button';
import { toastError } from '../ui/toast';

export function Feedback({ runId }: { runId: string }): ReactNode {
  const [given, setGiven] = useStored<number | undefined>(`${useSession().storage}score:${runId}`, undefined);
  const give = useAction((client, score: number) => client.runs.feedback(runId, { score }), {
    onSuccess: ({ score }) => setGiven(score),
    onError: toastError,
  });
  return (
    <>
      <IconButton icon={ThumbsUp} label={t('Good answer')} aria-pressed={given === 1} onClick={() => give.mutate(1)} />
      <IconButton icon={ThumbsDown} label={t('Bad answer')} aria-pressed={given === 0} onClick={() => give.mutate(0)} />
    </>
  );
}
