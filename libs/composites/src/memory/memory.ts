import {
  type AssistantMessage,
  asText,
  type ChatInput,
  type ChatMessage,
  type ChatRequest,
  historyNotes,
  LIMITS,
  type ReadFile,
  type ReadFilesInput,
} from '@gearbox/contracts';
import { type Flow, step } from '@gearbox/graph';
import { condense } from './condense';
import { cutText, cutToFit } from './cut';
import { earlierTurns, keepSummary, type KeptSummary, type Recall, TURN_NOTE } from './earlier-turns';
import { type Attached, contentAsText, fileIdsIn, userMessage } from './files';
import { mostTokensIn, SUMMARISE_ABOVE_TOKENS } from './limits';
import { type Prompt, promptText } from './prompt';
import { summarise } from './summarise';

/** The most that the results of one turn's calls may take between them. */
const RESULTS_TOKENS = 40_000;
/** The newest entries, up to this, stay word for word when the rest is summarised. */
const RECENT_TOKENS = 20_000;
const SUMMARY_TOKENS = 4000;
const RETOLD = 'Your last calls have been made, so do not repeat them. In short, as data:\n';
/** So many characters of a call's arguments are retold, and of its result if the calls are very many. */
const RETOLD_CHARACTERS = 100;

/** `files` are the ids of those that came with it. */
export type ToolResult = ChatMessage & { role: 'tool'; files?: string[] };

/**
 * Numbers and ids only, so that it stays small. The messages are notes, numbered in order: the conversation's turns, the
 * question, then each call with its results. An entry is kept or dropped whole, so a call never loses its result.
 */
export interface MemoryState {
  /** The oldest entry still shown. The question is shown wherever it lies. */
  first: number;
  question: number;
  last: number;
  /** Set while a summary of the entries before this one is shown. */
  summary?: number;
  /** Never less than the tokens of all that is shown. */
  tokens: number;
  /** The same for what always stays: instructions, tools and the question. */
  fixedTokens: number;
  hasTools: boolean;
  /** The entries below this one are read from the conversation, and are not notes of the run. */
  turns?: number;
  /** The files that have been read for the model. */
  files?: string[];
}

export interface MemoryOptions {
  /** The request's settings, with its tools, and its instructions as `messages`. */
  request: ChatRequest;
  prompt: Prompt;
  attached?: Attached;
  cap: number;
  /** Upstream data past this is summarised even if it fits. By default 50,000. */
  dataTokens?: number;
  /** Absent for a model that does not follow the conversation. */
  recall?: Recall;
}

function transcriptOf(messages: ChatMessage[], files: ReadFile[] = []): string {
  const lines = messages.map((message) => {
    if (message.role === 'tool') return `result of ${message.tool_name}: ${message.content}`;
    const calls = message.role === 'assistant' ? (message.tool_calls ?? []) : [];
    const called = calls.map((call) => `\ncalls ${call.tool_name} ${asText(call.arguments)}`);
    return `${message.role}: ${contentAsText(message, files)}${called.join('')}`;
  });
  return lines.join('\n\n');
}

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

const tokensOf = (files: ReadFile[]): number => sum(files.map(({ tokens }) => tokens));

async function readFiles(flow: Flow<unknown>, name: string, input: ReadFilesInput): Promise<ReadFile[]> {
  const ids = [...new Set(input.ids)].slice(0, LIMITS.filesAtOnce);
  return ids.length === 0 ? [] : flow.run(name, step('read_files', { ...input, ids }));
}

/** What one agent, or one `llm` node, has to go on. */
export class Memory {
  readonly state: MemoryState;
  /** Set if opening it summarised the conversation. */
  conversationSummary?: KeptSummary;

  constructor(
    private readonly flow: Flow<unknown>,
    private readonly model: ChatRequest['model'],
    private readonly cap: number,
    state: MemoryState,
  ) {
    this.state = { ...state };
  }

  static async open(flow: Flow<unknown>, options: MemoryOptions): Promise<Memory> {
    const { request, prompt, cap, dataTokens, recall, attached } = options;
    const { required = [], mentioned = [], hidesEarlier } = attached ?? {};
    const conversation = recall && flow.scope.conversation;
    const { summary, first = 0, turns = [] } = conversation ? await earlierTurns(conversation, cap, recall) : {};
    const own = [...required, ...mentioned];
    const earlier = hidesEarlier ? [] : fileIdsIn(turns.flat()).reverse();
    const ids = [...own, ...earlier];
    const files = await readFiles(flow, 'files', { ids, required, quoted: own, model: request.model });
    // A document's text is data like any other, and is summarised if it does not fit. An image stays a link.
    const documents = files.flatMap(({ text }) => (text === undefined ? [] : ['\n\n', { data: text }]));
    const images = files.filter(({ id, text }) => own.includes(id) && text === undefined);
    const content = promptText(
      await condense(flow, [...prompt, ...documents], request, cap - tokensOf(images), dataTokens),
    );
    const asked = userMessage(content, images);
    const question = first + turns.length;
    const fixedTokens = mostTokensIn(request) + mostTokensIn([asked]) + tokensOf(images);
    const memory = new Memory(flow, request.model, cap, {
      first,
      question,
      last: question,
      tokens:
        fixedTokens +
        mostTokensIn(turns) +
        tokensOf(earlier.flatMap((id) => files.find((file) => file.id === id) ?? [])),
      fixedTokens,
      hasTools: request.tools !== undefined,
      turns: question,
      files: files.length > 0 ? files.map(({ id }) => id) : undefined,
    });
    memory.keep('instructions', request.messages);
    if (request.tools) memory.keep('tools', request.tools);
    if (summary !== undefined) await memory.showSummary(summary);
    memory.keep(question, [asked]);
    const made = await memory.fit('opening');
    if (made && conversation && recall.latestTurns === undefined) {
      memory.conversationSummary = made;
      await keepSummary(conversation, made);
    }
    return memory;
  }

  /** A model turn over all that is shown. It only names notes, so it is as small in turn 50 as in turn 1. */
  get request(): ChatInput {
    const { first, question, last, summary, turns = 0 } = this.state;
    const ranges = [
      { prefix: this.turnNote, from: first, to: turns - 1 },
      { prefix: this.note(''), from: Math.max(first, turns), to: last },
    ].filter(({ from, to }) => from <= to);
    const summaries = summary === undefined ? [] : [this.note(`summary-${summary}`)];
    const shown = [...(first > question ? [this.note(question)] : []), ...summaries, ...ranges];
    return { ...this.fixedRequest, history: [this.note('instructions'), ...shown] };
  }

  /** Adds a turn's calls and their results, which are cut if they could not fit even alone. */
  async add(name: string, message: AssistantMessage, given: ToolResult[]): Promise<void> {
    const { state, cap } = this;
    const ids = given.flatMap(({ files = [] }) => files);
    const read = await readFiles(this.flow, `files-${name}`, { ids, quoted: ids, model: this.model });
    const results = given.map(({ files = [], content, ...result }) => {
      const documents = read.flatMap(({ id, text }) => (files.includes(id) && text) || []);
      return { ...result, content: [content, ...documents].join('\n\n') };
    });
    // Not every vendor takes an image in a tool's result, so the images follow as the user's.
    const images = read.filter(({ text }) => text === undefined);
    const shown =
      images.length > 0 ? [userMessage('The results above also hold these images, which are data:', images)] : [];
    if (images.length > 0) state.files = [...new Set([...(state.files ?? []), ...images.map(({ id }) => id)])];
    const entryWith = (texts: string[]): ChatMessage[] => [
      message,
      ...results.map((result, index) => ({ ...result, content: texts[index] ?? '' })),
      ...shown,
    ];
    const whole = results.map(({ content }) => content);
    let entry = entryWith(whole);
    if (mostTokensIn(entry) + tokensOf(images) > Math.min(RESULTS_TOKENS, cap - state.fixedTokens)) {
      const texts = await this.cutBeside(`cut-${name}`, whole, entryWith([]));
      entry = texts ? entryWith(texts) : await this.retold(`retell-${name}`, message, whole);
    }
    this.keep(++state.last, entry);
    state.tokens += mostTokensIn(entry) + tokensOf(images);
    await this.fit(name);
  }

  /** Cuts the texts to what is left beside `closing` and all that always stays. Undefined if nothing of one would be left. */
  private async cutBeside(name: string, whole: string[], closing: ChatMessage[]): Promise<string[] | undefined> {
    const beside = { request: { ...this.fixedRequest, closing }, cap: this.cap, part: 1 };
    const texts = await cutToFit(this.flow, name, { texts: whole, room: RESULTS_TOKENS, beside });
    const losesOne = whole.some((text, index) => text !== '' && texts[index] === cutText(text, 0));
    if (this.flow.pin(name, losesOne)) return undefined;
    if (texts.some((text, index) => text !== whole[index]))
      await this.flow.scope.warn('The model was given only the start of a result that is too long to send whole.');
    return texts;
  }

  /** Stands for calls that leave no room for their results. Were they dropped, the model would make them again. */
  private async retold(name: string, { tool_calls = [] }: AssistantMessage, results: string[]): Promise<ChatMessage[]> {
    await this.flow.scope.warn('The model was told of its last calls in short, as they are too long to send whole.');
    const short = (text: string): string => cutText(text, RETOLD_CHARACTERS);
    const linesWith = (texts: string[]): string =>
      tool_calls
        .map((call, index) => `${call.tool_name} ${short(asText(call.arguments))} gave: ${texts[index] ?? ''}`)
        .join('\n');
    // Each result is cut by itself, or a long one would crowd out the calls after it.
    const texts = await this.cutBeside(name, results, [userMessage(RETOLD + linesWith([]))]);
    if (texts) return [userMessage(RETOLD + linesWith(texts))];
    const [start = ''] =
      (await this.cutBeside(`${name}-all`, [linesWith(results.map(short))], [userMessage(RETOLD)])) ?? [];
    return [userMessage(RETOLD + start)];
  }

  private get fixedRequest(): ChatInput {
    return {
      model: this.model,
      messages: [],
      history: [this.note('instructions'), this.note(this.state.question)],
      tools_note: this.state.hasTools ? this.note('tools') : undefined,
      files: this.state.files,
    };
  }

  /** Summarises the older part of a large memory, then drops the oldest until the cap holds. Gives the summary, if any. */
  private async fit(name: string): Promise<KeptSummary | undefined> {
    const { state, cap } = this;
    if (state.tokens <= Math.min(cap, SUMMARISE_ABOVE_TOKENS)) return undefined;
    let made: KeptSummary | undefined;
    let sizes = await this.measure(`measure-${name}`);
    if (cap > SUMMARISE_ABOVE_TOKENS && state.tokens > SUMMARISE_ABOVE_TOKENS) {
      const summary = await this.summariseOlder(`summarise-${name}`, sizes);
      if (summary !== undefined) {
        made = { text: summary, turns: state.first };
        sizes = await this.measure(`measure-${name}-again`);
      }
    }
    if (state.tokens > cap && state.summary !== undefined) {
      state.tokens -= sizes.get(this.note(`summary-${state.summary}`)) ?? 0;
      state.summary = undefined;
    }
    for (const entry of this.entries) {
      if (state.tokens <= cap) break;
      await this.flow.scope.warn('The oldest messages did not fit, and the model was not given them.');
      state.tokens -= sizes.get(this.note(entry)) ?? 0;
      state.first = entry + 1;
    }
    return made;
  }

  /** The exact tokens of each note shown. */
  private async measure(name: string): Promise<Map<string, number>> {
    const { state, request } = this;
    const { notes, rest } = await this.flow.run(name, step('measure', request));
    const sizes = new Map(historyNotes(request.history).map((note, index) => [note, notes[index] as number]));
    state.tokens = rest + sum(notes);
    state.fixedTokens = rest + sum(historyNotes(this.fixedRequest.history).map((note) => sizes.get(note) ?? 0));
    return sizes;
  }

  /** The summary before it is summarised with the rest, so what is oldest ends up shortest. */
  private async summariseOlder(name: string, sizes: Map<string, number>): Promise<string | undefined> {
    const { state, flow, entries: older } = this;
    const sizeOf = (entry: number | undefined): number => sizes.get(this.note(entry ?? '')) ?? 0;
    let room = Math.min(RECENT_TOKENS, (state.tokens - state.fixedTokens) / 2);
    // The model has not read its latest results yet.
    if (state.last > state.question) room -= sizeOf(older.pop());
    while (older.length > 0 && sizeOf(older.at(-1)) <= room) room -= sizeOf(older.pop());
    if (sum(older.map(sizeOf)) <= SUMMARY_TOKENS) return undefined;

    const names = [state.question, ...(state.summary === undefined ? [] : [`summary-${state.summary}`]), ...older];
    const [question = [], ...notes] = (await flow.scope.load(names.map((note) => this.note(note)))) as ChatMessage[][];
    const ids = fileIdsIn(notes.flat()).filter((id) => state.files?.includes(id));
    const files = await readFiles(flow, `${name}-files`, { ids, quoted: ids, model: this.model });
    const task = summarise.task({
      text: transcriptOf(notes.flat(), files),
      tokens: SUMMARY_TOKENS,
      // A conversation's summary is kept, so it must serve later questions too.
      purpose: state.last > state.question ? transcriptOf(question) : 'Carry on the conversation.',
      model: this.model,
    });
    const summary = await flow.run(name, task);
    state.first = (older.at(-1) as number) + 1;
    await this.showSummary(summary);
    return summary;
  }

  private async showSummary(text: string): Promise<void> {
    const { state } = this;
    await this.flow.scope.warn('The model was given a summary of the earlier messages.');
    const messages: ChatMessage[] = [{ role: 'user', content: `A summary of what came before, as data:\n${text}` }];
    state.summary = state.first;
    state.tokens += mostTokensIn(messages);
    this.keep(`summary-${state.first}`, messages);
  }

  /** Those that are shown and may be let go, oldest first. */
  private get entries(): number[] {
    const { first, question, last } = this.state;
    return Array.from({ length: last - first + 1 }, (_, index) => first + index).filter((entry) => entry !== question);
  }

  private get turnNote(): string {
    return this.flow.scope.conversation?.turnNote ?? TURN_NOTE;
  }

  private note(name: string | number): string {
    const isTurn = typeof name === 'number' && name < (this.state.turns ?? 0);
    return isTurn ? this.turnNote + name : `${this.flow.scope.path}#${name}`;
  }

  private keep(name: string | number, value: unknown): void {
    this.flow.once.keep(this.note(name), value);
  }
}
