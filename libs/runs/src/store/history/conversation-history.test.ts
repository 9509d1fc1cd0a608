import { openDatabase } from '@gearbox/platform';
import type { Kysely } from 'kysely';
import { Scratch } from '../../../../../test/support/programs';
import { ConversationHistory } from './conversation-history';
import type { History } from './history';
import { SCHEMA_MIGRATIONS } from './schema';
import type { NewTurn } from './turns';

const scratch = new Scratch();
afterAll(() => db.destroy().then(() => scratch.stop()));

let db: Kysely<unknown>;
let history: ConversationHistory;
beforeAll(async () => {
  db = await openDatabase<unknown>({ GEARBOX_DATA_DIR: scratch.folder });
  for (const migration of Object.values(SCHEMA_MIGRATIONS)) await migration.up(db);
  const query = (work: (db: Kysely<unknown>) => unknown) => work(db);
  history = new ConversationHistory({ query } as History);
});

const turns = (...ids: string[]) =>
  ids.map((runId): NewTurn => ({
    runId,
    part: 0,
    turn: { question: runId, answer: '' },
    shown: { status: 'succeeded', at: 0 },
  }));

test('a history that is newer than a restored Redis takes only the turns that it lacks', async () => {
  await history.append('c', turns('a', 'b'));
  await history.append('c', turns('a', 'new'));
  expect([...(await history.turns('c', 0, 9)).values()].map(({ question }) => question)).toEqual(['a', 'b', 'new']);
});

test("an expired conversation's numbers are not used again while its runs may still refer to them", async () => {
  await history.append('d', turns('a'));
  await history.expire('d', Date.now() + 1);
  await history.append('d', turns('b'));
  expect([...(await history.turns('d', 0, 9)).keys()]).toEqual([1]);

  await history.expire('d', Date.now() + 1);
  await history.expire('d', Date.now() + 1);
  expect(await history.keptSince(Date.now() + 1, 'keys', 9)).not.toContain('d');
});
