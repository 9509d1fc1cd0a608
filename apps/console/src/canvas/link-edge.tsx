import { BaseEdge, type Edge, EdgeLabelRenderer, type EdgeProps, getBezierPath } from '@xyflow/react';
import { X } from 'lucide-react';
import type { ReactNode } from 'react';
import { t } from '../i18n/t';
import { IconButton } from '../ui/button';
import { useEditor, useEditorState } from './editor-store';
import { disconnect } from './model/edits';
import type { Link } from './model/links';

export type FlowEdge = Edge<{ link: Link }>;

export function LinkEdge({ data, selected, deletable, markerEnd, ...ends }: EdgeProps<FlowEdge>): ReactNode {
  const editor = useEditor();
  const link = data?.link as Link;
  const status = useEditorState(({ activities }) => activities.get(link.target)?.status);
  const [path, x, y] = getBezierPath(ends);
  return (
    <g className="edge" data-kind={link.kind} data-status={status}>
      <BaseEdge path={path} markerEnd={markerEnd} />
      {selected && (
        <EdgeLabelRenderer>
          <div className="edge-label nopan" style={{ transform: `translate(-50%, -50%) translate(${x}px, ${y}px)` }}>
            {deletable ? (
              <IconButton
                icon={X}
                label={t('Remove the link')}
                onClick={() => editor.edit((graph) => disconnect(graph, link))}
              />
            ) : (
              <small>{t('Named in an expression')}</small>
            )}
          </div>
        </EdgeLabelRenderer>
      )}
    </g>
  );
}
