import { Server } from '@modelcontextprotocol/sdk/server/index.js';
import * as mcp from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import type { NewsFeeds } from './news';
import type { ServedSkill, SkillShelf } from './skills/skill-shelf';
import { skillTools } from './skills/skill-tools';
import { dataResult, defineTool, type ServedTool } from './tool';
import type { Wiki } from './wiki/wiki';
import { WIKI_PROMPT, wikiIndex, wikiTools } from './wiki/wiki-tools';

const RESOURCE_NOT_FOUND = -32002;

export interface Library {
  wiki: Wiki;
  skills: SkillShelf;
  news: NewsFeeds;
}

interface Offer {
  tools: ServedTool[];
  prompts: { name: string; description: string; text: string }[];
  resources: { listing: mcp.Resource; read(): Promise<string> }[];
}

function newsTool(news: NewsFeeds): ServedTool {
  return defineTool({
    name: 'tech_news',
    description: "Gives the latest items of the server's news feeds, newest first.",
    input: {
      limit: z.int().min(1).max(100).default(10).describe('How many items'),
      keyword: z.string().optional().describe('Only items whose title or summary holds this'),
    },
    run: async ({ limit, keyword }) => dataResult(await news.latest(limit, keyword)),
  });
}

function skillResources({ slug, files }: ServedSkill): Offer['resources'] {
  return Object.entries(files).map(([path, text]) => ({
    listing: {
      uri: `skill://${slug}/${path.split('/').map(encodeURIComponent).join('/')}`,
      name: `${slug}/${path}`,
      mimeType: /\.md$/i.test(path) ? 'text/markdown' : /\.json$/i.test(path) ? 'application/json' : 'text/plain',
    },
    read: async () => text,
  }));
}

const offers = new WeakMap<ServedSkill[], Offer>();

async function currentOffer({ wiki, skills: shelf, news }: Library): Promise<Offer> {
  const skills = await shelf.current();
  const offer = offers.get(skills) ?? {
    tools: [...wikiTools(wiki), newsTool(news), ...skillTools(skills)],
    prompts: [
      WIKI_PROMPT,
      ...skills.map(({ slug, description, instructions }) => ({
        name: `skill_${slug}`,
        description,
        text: instructions,
      })),
    ],
    resources: [
      {
        listing: {
          uri: 'wiki://index',
          name: 'index',
          description: 'Every article of the wiki, with its first lines.',
          mimeType: 'text/markdown',
        },
        read: async () => wikiIndex(await wiki.current()),
      },
      ...skills.flatMap(skillResources),
    ],
  };
  offers.set(skills, offer);
  return offer;
}

/** One client's session. */
export function createServer(library: Library): Server {
  const changing = { listChanged: true };
  const server = new Server(
    { name: 'gearbox-wiki', version: '1.0.0' },
    { capabilities: { tools: changing, prompts: changing, resources: changing } },
  );
  const offer = (): Promise<Offer> => currentOffer(library);

  server.setRequestHandler(mcp.ListToolsRequestSchema, async () => ({
    tools: (await offer()).tools.map(({ listing }) => listing),
  }));
  server.setRequestHandler(mcp.CallToolRequestSchema, async ({ params }, { signal }) => {
    const tool = (await offer()).tools.find(({ listing }) => listing.name === params.name);
    if (!tool) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `There is no tool "${params.name}".`);
    return tool.call(params.arguments, signal);
  });

  server.setRequestHandler(mcp.ListPromptsRequestSchema, async () => ({
    prompts: (await offer()).prompts.map(({ name, description }) => ({ name, description })),
  }));
  server.setRequestHandler(mcp.GetPromptRequestSchema, async ({ params }) => {
    const prompt = (await offer()).prompts.find(({ name }) => name === params.name);
    if (!prompt) throw new mcp.McpError(mcp.ErrorCode.InvalidParams, `There is no prompt "${params.name}".`);
    return {
      description: prompt.description,
      messages: [{ role: 'user', content: { type: 'text', text: prompt.text } }],
    };
  });

  server.setRequestHandler(mcp.ListResourcesRequestSchema, async () => ({
    resources: (await offer()).resources.map(({ listing }) => listing),
  }));
  server.setRequestHandler(mcp.ListResourceTemplatesRequestSchema, () => ({ resourceTemplates: [] }));
  server.setRequestHandler(mcp.ReadResourceRequestSchema, async ({ params: { uri } }) => {
    const resource = (await offer()).resources.find(({ listing }) => listing.uri === uri);
    if (!resource) throw new mcp.McpError(RESOURCE_NOT_FOUND, `There is no resource ${uri}.`);
    return { contents: [{ uri, mimeType: resource.listing.mimeType, text: await resource.read() }] };
  });

  const announce = (): void =>
    void Promise.allSettled([
      server.sendToolListChanged(),
      server.sendPromptListChanged(),
      server.sendResourceListChanged(),
    ]);
  server.oninitialized = () => library.skills.listeners.add(announce);
  server.onclose = () => library.skills.listeners.delete(announce);
  return server;
}
