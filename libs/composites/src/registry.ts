import type { Composite } from '@gearbox/graph';
import { graphComposite } from './graph/graph';
import { inTurn } from './ingestion/in-turn';
import { ingestion, rebuild } from './ingestion/ingestion';
import { answerInConversation } from './llm/in-conversation';
import { structuredAnswer } from './llm/structured';
import { eachLoop } from './loop/each';
import { untilLoop } from './loop/until';
import { constant, single } from './single';
import { runSkill } from './skill/skill';
import { afterDiscovery } from './tool/after-discovery';
import { filledToolCall } from './tool/fill-arguments';

const ALL = [
  graphComposite,
  eachLoop,
  untilLoop,
  single,
  constant,
  structuredAnswer,
  answerInConversation,
  filledToolCall,
  ingestion,
  rebuild,
  inTurn,
  afterDiscovery,
  runSkill,
];

export const COMPOSITES: ReadonlyMap<string, Composite<unknown, unknown>> = new Map(
  ALL.map((composite) => [composite.kind, composite as unknown as Composite<unknown, unknown>]),
);
