import { sql } from 'kysely';
import { TestPostgres } from '../../../test/support/postgres';
import { openDatabase } from '.';

test('a busy connection that cannot write, as one to a demoted primary, is soon replaced', async () => {
  const server = await TestPostgres.start();
  const DATABASE_URL = await server.newDatabase();
  const db = await openDatabase({ DATABASE_URL, GEARBOX_DATA_DIR: server.folder });
  const database = new URL(DATABASE_URL).pathname.slice(1);
  const write = () => sql`CREATE TABLE notes (text text)`.execute(db);
  try {
    // It holds for the connections that are made meanwhile, for as long as they last.
    await server.query(`ALTER DATABASE ${database} SET default_transaction_read_only = on`);
    jest.useFakeTimers({ doNotFake: ['Date', 'nextTick', 'setImmediate'] });
    await expect(write()).rejects.toThrow(/read-only/);
    await server.query(`ALTER DATABASE ${database} RESET ALL`);
    for (let seconds = 0; seconds < 30; seconds += 5) {
      await sql`SELECT 1`.execute(db);
      jest.advanceTimersByTime(5000);
    }
    await expect(write()).resolves.toBeDefined();
  } finally {
    jest.useRealTimers();
    await db.destroy();
    await server.stop();
  }
});
