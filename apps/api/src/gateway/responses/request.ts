import {
  type AssistantMessage,
  type ContentPart,
  GearboxError,
  LIMITS,
  parseArguments,
  stringifyJson,
} from '@gearbox/contracts';
import { type FaceRequest, refusal } from '../face';
import { filePart } from '../file-part';
import { describedSchema } from '../openai-fields';
import { textIn, Transcript } from '../transcript';
import type { InputItem, InputPart, ResponseRequest } from './schema';

const ITEM_ID = /^(msg|fc|rs)_([0-9a-f]{32})_(\d+)$/;
const MOST_REFERENCES = 1000;

/** The answer of an earlier run as its client saw it, if the caller may still read it. */
export type AnswerOf = (runId: string) => Promise<AssistantMessage | undefined>;

function contentOf(parts: InputPart[]): ContentPart[] {
  return parts.map((part) => {
    if (part.type === 'input_file') return filePart(part);
    if (part.type === 'input_image') return { type: 'image', url: part.image_url, detail: part.detail ?? undefined };
    return { type: 'text', text: part.type === 'refusal' ? part.refusal : part.text };
  });
}

/** Clients that take OpenAI to store their answers send only an item's id, which here names its run. */
class References {
  private readonly answers = new Map<string, AssistantMessage | undefined>();
  private count = 0;
  private characters = 0;

  constructor(private readonly answerOf: AnswerOf) {}

  async addTo(transcript: Transcript, id: string): Promise<void> {
    if (++this.count > MOST_REFERENCES) throw refusal(`"input" may hold ${MOST_REFERENCES} item references.`);
    const [, kind, runId, index] = ITEM_ID.exec(id) ?? [];
    // Reasoning goes back with its turn's calls.
    if (kind === 'rs') return;
    if (runId && !this.answers.has(runId)) this.answers.set(runId, await this.answerOf(runId));
    const answer = this.answers.get(runId ?? '');
    const found = kind === 'fc' ? answer?.tool_calls?.[Number(index)] : answer?.content;
    if (found === undefined)
      throw new GearboxError(
        'not_found',
        `The item "${id}" is not kept here. Send items whole, as clients do with "store": false.`,
      );
    if ((this.characters += stringifyJson(found).length) > LIMITS.bodyBytes)
      throw new GearboxError('too_large', `The items that "input" refers to may have ${LIMITS.bodyBytes} characters.`);
    if (typeof found === 'string') transcript.assistant(found);
    else transcript.call(found);
  }
}

function addItem(transcript: Transcript, item: InputItem, place: string): void {
  if (item.type === 'function_call')
    transcript.call({ tool_call_id: item.call_id, tool_name: item.name, arguments: parseArguments(item.arguments) });
  else if (item.type === 'function_call_output') transcript.result(place, item.call_id, contentOf(item.output));
  else if (item.type === 'message') {
    const parts = contentOf(item.content);
    if (item.role === 'user') transcript.user(parts);
    else if (parts.some(({ type }) => type !== 'text'))
      throw refusal(`${place}: only a user's message may hold an image or a file.`);
    else if (item.role === 'assistant') transcript.assistant(textIn(parts));
    else transcript.system(textIn(parts));
  }
}

export async function fromResponseRequest(body: ResponseRequest, answerOf: AnswerOf): Promise<FaceRequest> {
  const { tool_choice: choice, text } = body;
  const [transcript, references] = [new Transcript(), new References(answerOf)];
  if (body.instructions) transcript.system(body.instructions);
  for (const [index, item] of body.input.entries()) {
    if (item.type === 'item_reference') await references.addTo(transcript, item.id);
    else addItem(transcript, item, `input.${index}`);
  }
  const format = text?.format;
  return {
    model: body.model,
    messages: transcript.finish(),
    tools: body.tools?.map(({ name, description, parameters, strict }) => ({
      name,
      description: description ?? '',
      input_schema: parameters ?? {},
      strict: strict || undefined,
    })),
    tool_choice: typeof choice === 'string' ? choice : choice ? { name: choice.name } : undefined,
    parallel_tool_calls: body.parallel_tool_calls ?? undefined,
    output_schema:
      !format || format.type === 'text' ? undefined : describedSchema(format.type === 'json_schema' ? format : {}),
    max_tokens: body.max_output_tokens ?? undefined,
    temperature: body.temperature ?? undefined,
    top_p: body.top_p ?? undefined,
    reasoning_effort: body.reasoning?.effort ?? undefined,
    verbosity: text?.verbosity ?? undefined,
    truncation: body.truncation ?? undefined,
  };
}
