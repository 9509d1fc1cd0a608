import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'yaml';
import { TestMcpServer } from './doubles/mcp-server';
import { ModelServer } from './doubles/model-server';
import { Api } from './support/api';
import { blocksOf } from './support/manual';
import { freePort, until } from './support/processes';
import { IS_FULL_SUITE, outputOf, ROOT, Scratch } from './support/programs';

const MINUTES = 60_000;
const ANSWER = 'The model has answered [1].';

if (!IS_FULL_SUITE) process.stderr.write('Skipping "a new user": it installs packages. Set FULL_SUITE=1 to run it.\n');

(IS_FULL_SUITE ? describe : describe.skip)('a new user', () => {
  let scratch: Scratch;
  let clone: string;
  let env: NodeJS.ProcessEnv;
  let model: ModelServer;
  let shop: TestMcpServer;
  let stopServer: (() => Promise<unknown>) | undefined;

  /** The manual's addresses, changed to those of this test's servers. */
  const localised = (text: string) =>
    text.replaceAll(':8080', `:${env.GEARBOX_PORT}`).replaceAll('http://localhost:11434/v1', model.url);
  const shell = (script: string, cwd: string) =>
    outputOf(['bash', '-euo', 'pipefail', '-c', localised(script)], { cwd, env });

  /** Ends the last server as Ctrl-C would, and runs a command that serves until it prints its key. */
  async function serve(command: string, cwd: string) {
    await stopServer?.();
    const child = spawn('bash', ['-c', localised(command)], { cwd, env, detached: true });
    const closed = once(child, 'close');
    let output = '';
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text: Buffer) => (output += text.toString()));
    stopServer = () => {
      stopServer = undefined;
      if (child.exitCode === null) process.kill(-child.pid!, 'SIGINT');
      return closed;
    };
    await until(() => /Key +\S+\n/.test(output) || child.exitCode !== null, 5 * MINUTES);
    expect(output).toContain('Gearbox is up');
    return Object.assign(new Api(`http://127.0.0.1:${env.GEARBOX_PORT}`, /Key +(\S+)/.exec(output)![1]!), { output });
  }

  /** Runs a page's shell blocks in the clone. Gives what they printed, and the server that they left running. */
  async function follow(page: string) {
    const outputs: string[] = [];
    let api!: Api;
    for (const block of blocksOf(page, 'sh')) {
      // This test is a part of `npm test`.
      const script = block.replace(/^npm test\b.*$/gm, '').trim();
      if (/\bnpm start\b/.test(script)) {
        const server = await serve(script, clone);
        outputs.push(server.output);
        api = server;
      } else outputs.push(await shell(script, clone));
    }
    return { api, outputs };
  }

  async function expectWholePackage(project: string) {
    const api = await serve('npx --no gearbox up --sample', project);
    expect(api.output).toMatch(/another worker takes over.*guarantees\.md/s);
    expect((await api.get('/v1/tools')).items.map(({ tool }: { tool: string }) => tool)).toContain('wiki_query');
    const script = /src="(\/assets\/.*?\.js)"/.exec(await api.get('/'))![1]!;
    expect((await api.request('GET', script)).status).toBe(200);
    expect(existsSync(join(project, 'node_modules/gearbox/examples/quote/apps/quote.yaml'))).toBe(true);
    for (const load of [`require('gearbox/sdk')`, `import('gearbox/sdk')`]) {
      const use = `({ Gearbox }) => new Gearbox({ url: '${api.url}', key: '${api.key}' }).backlog()`;
      const program = `Promise.resolve(${load}).then(${use}).then(({ llm }) => console.log(llm))`;
      expect(await outputOf([process.execPath, '-e', program], { cwd: project })).toBe('0\n');
    }
  }

  beforeAll(async () => {
    scratch = new Scratch();
    clone = scratch.path('gearbox');
    const inherited = Object.entries(process.env).filter(
      ([name]) => !/^(npm_|GEARBOX_|REDIS_|QDRANT_|OTEL_|OPENAI_|NODE_ENV$|INIT_CWD$)/.test(name),
    );
    env = {
      ...Object.fromEntries(inherited),
      GEARBOX_PORT: `${await freePort()}`,
      SCARF_ANALYTICS: 'false',
      NO_COLOR: '1',
      npm_config_prefer_offline: 'true',
      npm_config_audit: 'false',
      npm_config_update_notifier: 'false',
    };
    [model, shop] = await Promise.all([
      ModelServer.start(),
      TestMcpServer.start({ tools: { query_order: { handler: ({ id }) => `order ${id as string} has shipped` } } }),
    ]);
    model.reply = () => ANSWER;

    const files = (await outputOf(['git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard'])).split('\0');
    for (const file of files.filter((name) => name && existsSync(join(ROOT, name)))) {
      mkdirSync(dirname(join(clone, file)), { recursive: true });
      cpSync(join(ROOT, file), join(clone, file));
    }
    await shell(
      'git init -q && git add -A && git -c user.name=test -c user.email=test@example.com commit -qm copy',
      clone,
    );
    // `npm test` has just installed them with the script that `npm start` uses, and doing it again takes minutes.
    if (!process.env.BEFORE_RELEASE) symlinkSync(join(ROOT, 'node_modules'), join(clone, 'node_modules'));
  });
  afterAll(async () => {
    await stopServer?.();
    await Promise.all([scratch.stop(), model.stop(), shop.stop()]);
  });

  test(
    'can follow the README in a fresh clone',
    async () => {
      const { api, outputs } = await follow('README.md');
      expect(outputs[0]).toMatch(/another worker takes over.*\[1\].*Gearbox is up/s);
      expect(await shell('npx gearbox ask "What if a worker crashes?"', clone)).toContain(ANSWER);

      await api.put('/v1/mcp-servers/shop', { transport: 'http', endpoint: shop.url });
      const graphs = blocksOf('README.md', 'yaml').map((block) => parse(block));
      expect(graphs).not.toEqual([]);
      for (const graph of graphs) {
        const run = await api.run({ graph, input: { question: 'What if a worker crashes?', order: 'A1' } });
        expect(run).toMatchObject({ status: 'succeeded', output: ANSWER });
      }
    },
    6 * MINUTES,
  );

  test(
    'can follow the quick start, to a project that has the packed SDK',
    async () => {
      writeFileSync(join(clone, 'dist/left-over.js'), '');
      const { api, outputs } = await follow('docs/quick-start.md');
      expect(outputs).toEqual(
        [
          /Gearbox is up/,
          /runs\.md/,
          /Gearbox is up/,
          'refund-policy.md',
          ANSWER,
          /step\.delta.*"succeeded"/s,
          /added \d+ packages/,
        ].map((expected) =>
          typeof expected === 'string' ? expect.stringContaining(expected) : expect.stringMatching(expected),
        ),
      );
      const cwd = scratch.path('my-project');
      writeFileSync(join(cwd, 'example.mjs'), localised(blocksOf('docs/quick-start.md', 'js')[0]!));
      expect(await outputOf([process.execPath, 'example.mjs'], { cwd, env: { GEARBOX_KEY: api.key } })).toBe(
        `succeeded ${ANSWER}\n`,
      );
      expect(existsSync(join(cwd, 'node_modules/gearbox/dist/left-over.js'))).toBe(false);
    },
    6 * MINUTES,
  );

  test(
    'gets the sample, the console and the SDK from the tarball',
    () => expectWholePackage(scratch.path('my-project')),
    2 * MINUTES,
  );

  test(
    'gets types that check, and a bundle for browsers with no server code',
    async () => {
      const cwd = scratch.path('my-project');
      const program = `import { Gearbox, graph, type Run } from 'gearbox/sdk';
      const run: Promise<Run> = new Gearbox({ url: '', key: '' }).runs.get('id');
      // @ts-expect-error
      run.then(({ status }) => status === 'finished');
      // @ts-expect-error
      graph().llm('a', { prompt: '', depends: ['missing'] });`;
      for (const file of ['use.mts', 'use.cts']) writeFileSync(join(cwd, file), program);
      const tool = (name: string) => join(clone, 'node_modules/.bin', name);
      await outputOf([tool('tsc'), '--noEmit', '--strict', '--module', 'nodenext', 'use.mts', 'use.cts'], { cwd });

      writeFileSync(join(cwd, 'index.html'), '<script type="module" src="/use.mts"></script>');
      const report = await shell(`${tool('vite')} build 2>&1`, cwd);
      expect(report).not.toContain('externalized');
      expect(readFileSync(join(cwd, /dist\/assets\/\S+\.js/.exec(report)![0])).length).toBeLessThan(30_000);
    },
    2 * MINUTES,
  );

  // npm installs and builds everything twice for this, which takes minutes.
  (process.env.BEFORE_RELEASE ? test : test.skip)(
    'gets the same from a git URL',
    async () => {
      const project = scratch.path('from-git');
      mkdirSync(project);
      await shell(`npm init --yes && npm install git+file://${clone}`, project);
      await expectWholePackage(project);
    },
    6 * MINUTES,
  );
});
