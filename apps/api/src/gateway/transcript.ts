import type { ChatMessage, ContentPart, ToolCall } from '@gearbox/contracts';
import { refusal } from './face';

export const textIn = (parts: ContentPart[]): string =>
  parts
    .filter((part) => part.type === 'text')
    .map(({ text }) => text)
    .join('\n');

/** Gathers a conversation in the gateway's own terms, from whichever pieces a vendor's protocol has. */
export class Transcript {
  private readonly messages: ChatMessage[] = [];
  private readonly calledTools = new Map<string, string>();
  /** A tool's result holds only text, so its images follow the turn's results as the user's. */
  private resultImages: ContentPart[] = [];

  system(content: string, name?: string): void {
    this.add({ role: 'system', content, name });
  }

  user(parts: ContentPart[], name?: string): void {
    this.add({ role: 'user', content: parts.every(({ type }) => type === 'text') ? textIn(parts) : parts, name });
  }

  assistant(content: string, calls: ToolCall[] = [], name?: string): void {
    const last = this.messages.at(-1);
    // Responses lets text follow a call. Other protocols allow nothing between a turn's calls and their results.
    if (last?.role === 'assistant' && last.tool_calls)
      last.content = [last.content, content].filter(Boolean).join('\n');
    else this.add({ role: 'assistant', content, name });
    for (const call of calls) this.call(call);
  }

  /** Joins the assistant's turn that is open, or opens one. */
  call(call: ToolCall): void {
    this.calledTools.set(call.tool_call_id, call.tool_name);
    const last = this.messages.at(-1);
    if (last?.role === 'assistant') (last.tool_calls ??= []).push(call);
    else this.add({ role: 'assistant', content: '', tool_calls: [call] });
  }

  /** @param place where in the request it stands, for a refusal */
  result(place: string, tool_call_id: string, parts: ContentPart[], is_error?: boolean): void {
    const tool_name = this.calledTools.get(tool_call_id);
    if (!tool_name) throw refusal(`${place} answers a tool call that no earlier message made.`);
    this.messages.push({ role: 'tool', tool_call_id, tool_name, content: textIn(parts), is_error });
    const images = parts.filter(({ type }) => type !== 'text');
    if (images.length > 0) this.resultImages.push({ type: 'text', text: `The result of ${tool_name} also holds:` });
    for (const image of images) this.resultImages.push(image);
  }

  finish(): ChatMessage[] {
    if (this.resultImages.length > 0) this.messages.push({ role: 'user', content: this.resultImages });
    this.resultImages = [];
    return this.messages;
  }

  private add(message: ChatMessage): void {
    this.finish().push(message);
  }
}
