// A stand-in for a sales system, as an MCP server.
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StdioServerTransport } from '@modelcontextprotocol/sdk/server/stdio.js';
import { z } from 'zod';

const PRICES = { laptop: 1200, monitor: 300, keyboard: 50 };

const server = new McpServer({ name: 'sales', version: '1.0.0' });
const result = (data) => ({ content: [{ type: 'text', text: JSON.stringify(data) }] });

server.registerTool(
  'price',
  {
    description: 'Gives the total price of an order.',
    inputSchema: { product: z.enum(Object.keys(PRICES)), quantity: z.int().positive() },
    annotations: { readOnlyHint: true },
  },
  ({ product, quantity }) => result({ total: PRICES[product] * quantity }),
);

server.registerTool(
  'send_quote',
  { description: 'Sends a quote to a customer.', inputSchema: { customer: z.string(), total: z.number() } },
  ({ customer, total }) => result({ sent_to: customer, total }),
);

await server.connect(new StdioServerTransport());
