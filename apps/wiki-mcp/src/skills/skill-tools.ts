import { clip } from '@gearbox/knowledge';
import type { CallToolResult } from '@modelcontextprotocol/sdk/types.js';
import { z } from 'zod';
import { bodyText, download, type HttpRequest } from '../download';
import { defineTool, type ServedTool, textResult } from '../tool';
import { requestOf } from './curl-command';
import type { ServedSkill } from './skill-shelf';
import { isReading, Whitelist } from './whitelist';

const line = z.string().trim().min(1).max(16_384);

async function send(
  request: HttpRequest,
  signal: AbortSignal,
  permit: (request: HttpRequest) => void,
): Promise<CallToolResult> {
  const response = await download(request, signal, permit);
  const { status, contentType, bytes } = response;
  if (status >= 400) throw new Error(`${request.url.host} answered HTTP ${status}: ${clip(bytes.toString(), 500)}`);
  const image = /^image\/(png|jpeg|gif|webp)/.exec(contentType)?.[0];
  if (image) return { content: [{ type: 'image', mimeType: image, data: bytes.toString('base64') }] };
  return textResult(bodyText(response));
}

function execTool({ slug, description, sites }: ServedSkill, whitelist: Whitelist): ServedTool {
  const own = new Whitelist(sites);
  const permit = ({ url, method = 'GET' }: HttpRequest): void => {
    whitelist.check(url);
    if (!isReading(method) && !own.allows(url, method))
      throw new Error(`the skill ${slug} documents no ${method} request to it`);
  };
  return defineTool({
    name: `skill_${slug}_exec`,
    description: `Makes the request of a curl command that the skill "${slug}" documents. ${description}`,
    input: {
      command: line.describe('One curl command on one line, with its URL in quotes. No pipes and no variables.'),
    },
    writes: sites.some(({ method }) => !isReading(method)),
    run: ({ command }, signal) => send(requestOf(command, whitelist), signal, permit),
  });
}

export function skillTools(skills: ServedSkill[]): ServedTool[] {
  const whitelist = new Whitelist(skills.flatMap(({ sites }) => sites));
  const curl = defineTool({
    name: 'curl',
    description: `Fetches a URL on a host that a skill names: ${whitelist.hosts.join(', ') || 'none yet'}.`,
    input: { url: line.describe('With or without its scheme') },
    run: ({ url }, signal) => send({ url: whitelist.complete(url) }, signal, (request) => whitelist.check(request.url)),
  });
  return [curl, ...skills.map((skill) => execTool(skill, whitelist))];
}
