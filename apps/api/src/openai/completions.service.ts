import type { Caller } from '@gearbox/catalog';
import { single, turnTask } from '@gearbox/composites';
import { GearboxError, modelsOf, type Snapshot } from '@gearbox/contracts';
import { assertMayRunApp, Engine, graphPlanner, type Planner } from '@gearbox/runs';
import { Injectable } from '@nestjs/common';
import { APP_PREFIX, conversationIn, inputFor } from './app-request';
import { chatRequestOf } from './chat-request';
import { type CompletionRequest, textOf } from './completion-request';
import { SignedTurns } from './signed-turns';

const chatModelsOf = (snapshot: Snapshot): string[] => [...new Set(modelsOf(snapshot, 'chat').map(({ name }) => name))];

export const noSuchModel = (name: string): GearboxError =>
  new GearboxError('not_found', `There is no chat model "${name}". GET /v1/models lists those on offer.`);

/** Turns chat completions into runs. */
@Injectable()
export class CompletionsService {
  constructor(
    private readonly engine: Engine,
    private readonly signedTurns: SignedTurns,
  ) {}

  /** What this caller may put in `model`. */
  async modelNames({ tenant, key }: Caller): Promise<string[]> {
    const snapshot = await this.engine.catalog.of(tenant).latest();
    const apps = [...snapshot.apps.keys()].filter((app) => key?.apps?.includes(app) ?? true);
    return [...(key?.apps ? [] : chatModelsOf(snapshot)), ...apps.map((app) => APP_PREFIX + app)];
  }

  async plannerFor(caller: Caller, body: CompletionRequest): Promise<Planner> {
    const { model } = body;
    if (model.startsWith(APP_PREFIX)) return this.appPlanner(caller, model.slice(APP_PREFIX.length), body);
    assertMayRunApp(caller, undefined);
    const request = chatRequestOf(body);
    request.messages = await this.signedTurns.restore(caller, request.messages);
    // The step keeps the whole request. The input is read with every later turn of a tool loop, so it stays short.
    const question = body.messages.findLast(({ role }) => role === 'user');
    const input = { model, message: question ? textOf(question) : '' };
    return (snapshot) => {
      if (!chatModelsOf(snapshot).includes(model)) throw noSuchModel(model);
      return { kind: 'chat', input, root: single.task({ name: 'answer', task: turnTask(request) }) };
    };
  }

  private appPlanner(caller: Caller, app: string, body: CompletionRequest): Planner {
    const { text, earlierTurns } = conversationIn(body);
    const planner = graphPlanner(this.engine, caller, { app }, (graph) => inputFor(graph, text));
    return async (snapshot) => ({ ...(await planner(snapshot)), earlierTurns });
  }
}
