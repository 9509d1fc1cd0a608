// An MCP server on stdio. With --stubborn it ignores the end of its input and SIGTERM; with --modern it refuses the handshake.
import { McpServer } from '@modelcontextprotocol/server';
import { serveStdio } from '@modelcontextprotocol/server/stdio';

const text = (value) => ({ content: [{ type: 'text', text: JSON.stringify(value) }] });

function createServer() {
  const server = new McpServer({ name: 'stdio-test', version: '1' });
  const readOnly = { annotations: { readOnlyHint: true } };
  server.registerTool('about', readOnly, () => text({ pid: process.pid, parent: process.ppid, env: process.env }));
  server.registerTool('flood', readOnly, () => text('x'.repeat(60 * 2 ** 20)));
  server.registerTool('crash', {}, () => {
    console.error(`cannot log in with ${process.env.PASSWORD}`);
    process.exit(1);
  });
  return server;
}

if (process.argv.includes('--stubborn')) {
  process.on('SIGTERM', () => {});
  setInterval(() => {}, 1000);
}
console.log('a start-up banner that is not JSON');
serveStdio(createServer, process.argv.includes('--modern') ? { legacy: 'reject' } : {});
