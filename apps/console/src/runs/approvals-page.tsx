import { Inbox } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import { t } from '../i18n/t';
import { usePages } from '../session/queries';
import { Loaded } from '../ui/loaded';
import { Empty, Page } from '../ui/page';
import { ApprovalCard, keyOfApproval } from './approval-card';

export function ApprovalsPage(): ReactNode {
  // The newest comes first, so a list that refreshed by itself could put another Approve button under the pointer.
  const approvals = usePages(['approvals'], (client, page, options) => client.runs.approvals(page, options));
  return (
    <Page title={t('Approvals')} summary={t('These runs wait for a decision.')}>
      <Loaded
        query={approvals}
        empty={
          <Empty icon={Inbox} title={t('Nothing to decide')}>
            {t('Add an Approval node to an app, and its runs will wait here for a person.')}
          </Empty>
        }
      >
        {(all) =>
          all.map((approval) => (
            <ApprovalCard
              key={keyOfApproval(approval)}
              approval={approval}
              origin={
                <Link className="link" to={`/runs/${approval.run_id}`}>
                  {approval.app ?? t('Without an app')}
                </Link>
              }
            />
          ))
        }
      </Loaded>
    </Page>
  );
}
