import { asText, type Json, parseJson, type Run, type RunEventData } from '@gearbox/contracts';
import type { RawEvent } from './event-reader';

export type AnswerPiece =
  | { content: string }
  | { thinking: string }
  /** Text that was sent has been taken back, so the answer cannot be completed. */
  | { isTakenBack: true }
  | { run: Run };

export interface AnswerFilterOptions {
  /** For an answer node whose output holds its text, rather than being it. */
  textOf?: (output: Json) => string;
  /** Holds each node's text until the node has finished, so that nothing is ever taken back. */
  holdsText?: boolean;
  /** The nodes whose drafts are sent as they come. One that is taken back stays, and what follows begins a new paragraph. */
  liveNodes?: readonly string[];
}

interface Spoken {
  text: string;
  sent: number;
  /** It may be taken back although nothing has failed. */
  isDraft: boolean;
  isDone: boolean;
  hasSucceeded?: boolean;
}

const silent = (): Spoken => ({ text: '', sent: 0, isDraft: false, isDone: false });

/** Turns a run's events into one text, for faces that can only append. Answer nodes take turns, in the order given. */
export class AnswerFilter {
  /** Those whose turn is not over. */
  private readonly speakers: Map<string, Spoken>;
  private hasSent = false;

  constructor(
    private readonly answerNodes: readonly string[],
    private readonly options: AnswerFilterOptions = {},
  ) {
    this.speakers = new Map(answerNodes.map((node) => [node, silent()]));
  }

  push({ name, json, run }: RawEvent): AnswerPiece[] {
    if (run?.status === 'waiting') {
      const said = this.endTurnsBelow('');
      // A face that ends here has put its words for that in the event.
      const { text } = parseJson(json) as { text: string };
      return [...said, { content: (this.hasSent ? '\n\n' : '') + text }, { run }];
    }
    if (run) {
      if (run.status !== 'succeeded') return [{ run }];
      const said = this.endTurnsBelow('');
      const content = this.hasSent || run.output === null ? '' : (this.options.textOf ?? asText)(run.output);
      return content === '' ? [...said, { run }] : [{ content }, { run }];
    }
    if (name === 'step.thinking') return [{ thinking: (parseJson(json) as RunEventData['step.thinking']).text }];
    if (name !== 'step.delta' && name !== 'step.reset' && name !== 'step.finished') return [];
    const data = parseJson(json) as RunEventData['step.delta'] & RunEventData['step.finished'];
    if (!this.answerNodes.includes(data.node))
      return name === 'step.finished' ? this.endTurnsBelow(`${data.node}/`) : [];

    const spoken = this.speakers.get(data.node) ?? silent();
    this.speakers.set(data.node, spoken);
    const wasDraft = spoken.isDraft;
    const sentText = name === 'step.delta' ? '' : spoken.text.slice(0, spoken.sent);
    if (name === 'step.delta') {
      spoken.text += data.text;
      spoken.isDraft = data.draft === true;
    } else if (name === 'step.reset') spoken.text = '';
    else if (data.status === 'succeeded')
      Object.assign(spoken, {
        text:
          this.options.textOf?.(data.output) ??
          (spoken.sent > 0 && typeof data.output !== 'string' ? spoken.text : asText(data.output ?? '')),
        isDraft: false,
        isDone: true,
        hasSucceeded: true,
      });
    else spoken.isDone = true;
    if (spoken.text.startsWith(sentText)) return this.release();
    if (!wasDraft) return [{ isTakenBack: true }];
    spoken.sent = 0;
    return this.release();
  }

  /** The nodes of an app that was skipped or has failed never say that they have ended. */
  private endTurnsBelow(prefix: string): AnswerPiece[] {
    for (const [node, spoken] of this.speakers) if (node.startsWith(prefix)) spoken.isDone = true;
    return this.release();
  }

  private release(): AnswerPiece[] {
    const { holdsText, liveNodes } = this.options;
    let content = '';
    for (const [node, spoken] of this.speakers) {
      const isHeld = spoken.isDone ? !spoken.hasSucceeded : holdsText || (spoken.isDraft && !liveNodes?.includes(node));
      if (!isHeld && spoken.sent < spoken.text.length) {
        content += (spoken.sent === 0 && this.hasSent ? '\n\n' : '') + spoken.text.slice(spoken.sent);
        spoken.sent = spoken.text.length;
        this.hasSent = true;
      }
      if (!spoken.isDone) break;
      this.speakers.delete(node);
    }
    return content === '' ? [] : [{ content }];
  }
}
