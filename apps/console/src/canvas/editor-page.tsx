import './canvas.css';
import { type CallOptions, everyItem, type Gearbox } from '@gearbox/sdk';
import { ReactFlowProvider } from '@xyflow/react';
import { type ReactNode, useId, useState } from 'react';
import { useParams } from 'wouter';
import { type Draft, readDraft } from './drafts';
import { ifMissing, useRead } from '../session/queries';
import { useSession } from '../session/session';
import { Loaded } from '../ui/loaded';
import { Editor, EditorContext } from './editor-store';
import { Workbench } from './workbench';

/** The newest work on an app is its canary, if it has one. A name that is not in use opens an empty canvas. */
async function readApp(client: Gearbox, name: string, options: CallOptions): Promise<Draft> {
  const stable = await client.apps.get(name, options).catch(ifMissing);
  if (!stable) return { graph: { nodes: [] }, version: 0 };
  const { canary } = await client.apps.release(name, options);
  const versions = canary ? await everyItem((page) => client.apps.versions(name, page, options)) : [];
  const graph = versions.find(({ version }) => version === canary?.version)?.body;
  return canary && graph ? { graph, version: canary.version } : { graph: stable.body, version: stable.version };
}

function OpenEditor({ app, loaded }: { app: string; loaded: Draft }): ReactNode {
  const session = useSession();
  const [editor] = useState(() => new Editor((readDraft(session, app) ?? loaded).graph));
  return (
    <EditorContext value={editor}>
      <ReactFlowProvider>
        <Workbench app={app} loaded={loaded} />
      </ReactFlowProvider>
    </EditorContext>
  );
}

export function EditorPage(): ReactNode {
  const { name } = useParams<{ name: string }>();
  // Read once for each visit: nothing may change under the editor's hands.
  const app = useRead(['editing', useId(), name], (client, options) => readApp(client, name, options), {
    staleTime: 'static',
    gcTime: 0,
  });
  return <Loaded query={app}>{(loaded) => <OpenEditor app={name} loaded={loaded} />}</Loaded>;
}
