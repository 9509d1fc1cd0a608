import { type Caller, Catalog, Changes, listTestResults } from '@gearbox/catalog';
import {
  addCaseSchema,
  GearboxError,
  messageOf,
  type Page,
  pageQuerySchema,
  parseOrRefuse,
  runSchema,
  savedSchema,
  type StartTest,
  startTestSchema,
  type TestCase,
  testCaseSchema,
  testOutputSchema,
  type TestResult,
  testResultSchema,
} from '@gearbox/contracts';
import { type CaseFormat, readCases } from '@gearbox/contracts/case-files';
import { caseOfRun, Engine, Runs, testPlanner } from '@gearbox/runs';
import { Controller, Param, Req, Res } from '@nestjs/common';
import { ApiTags } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { z } from 'zod';
import { sendSaved } from '../catalog/change-reply';
import { decodeBody } from '../http/body';
import { lazyPageOf } from '../http/page';
import { type ApiRequest, mediaTypeOf } from '../http/request';
import { Filter, Input, listOf, Route, Who } from '../http/route';
import { RunResponder } from '../runs/run-responder';
import { waitQuery } from '../runs/runs.controller';

const resultsQuery = pageQuerySchema.extend({
  test_set: z.string().optional(),
  version: z.coerce.number().int().optional(),
});
const fileOfCases = z.array(testCaseSchema);

function formatOf(request: ApiRequest): CaseFormat | undefined {
  const type = mediaTypeOf(request);
  if (/csv|tab-separated/.test(type)) return 'csv';
  return /ndjson|jsonl/.test(type) ? 'jsonl' : undefined;
}

function casesIn({ body = Buffer.alloc(0) }: ApiRequest, format: CaseFormat): TestCase[] {
  let found: unknown;
  try {
    found = readCases(body, format);
  } catch (error) {
    throw new GearboxError('bad_request', `The file cannot be read. ${messageOf(error)}`);
  }
  return parseOrRefuse(fileOfCases, found, 'The file');
}

@Controller('v1')
@ApiTags('tests')
export class TestsController {
  constructor(
    private readonly engine: Engine,
    private readonly catalog: Catalog,
    private readonly changes: Changes,
    private readonly runs: Runs,
    private readonly responder: RunResponder,
  ) {}

  @Route('POST', 'apps/:name/tests', {
    access: 'configure',
    summary: 'Run a test set against a version, or two, with no side effects',
    status: 202,
    headers: ['Idempotency-Key'],
    query: waitQuery,
    body: startTestSchema,
    response: runSchema.extend({ output: testOutputSchema.nullable() }),
  })
  start(
    @Req() request: ApiRequest,
    @Res() reply: FastifyReply,
    @Param('name') name: string,
    @Input() body: StartTest,
  ): Promise<void> {
    return this.responder.start(request, reply, testPlanner(this.engine, request.caller, name, body));
  }

  @Route('GET', 'apps/:name/tests', {
    access: 'inspect',
    summary: "List an app's scores, newest first",
    query: resultsQuery,
    response: listOf(testResultSchema),
  })
  async results(
    @Who() { tenant }: Caller,
    @Param('name') name: string,
    @Filter() query: z.infer<typeof resultsQuery>,
  ): Promise<Page<TestResult>> {
    return lazyPageOf(await listTestResults(this.catalog.of(tenant), name, query), query);
  }

  @Route('POST', 'test-sets/:name/cases', {
    access: 'configure',
    summary: 'Make a run a case, or add the cases of a CSV or JSON Lines body; in prod, propose it',
    body: addCaseSchema,
    mayPropose: true,
    response: savedSchema,
  })
  async addCases(@Req() request: ApiRequest, @Res() reply: FastifyReply, @Param('name') name: string): Promise<void> {
    const { caller } = request;
    const format = formatOf(request);
    if (format) return sendSaved(reply, await this.changes.addCases(caller, name, casesIn(request, format)));
    const body = parseOrRefuse(addCaseSchema, decodeBody(request), 'The body');
    const run = await this.runs.contents(caller, body.run_id);
    const found = await caseOfRun(this.engine.store, run, body);
    sendSaved(reply, await this.changes.addCases(caller, name, [found], run.header.app));
  }
}
