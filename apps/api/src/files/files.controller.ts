import type { Caller } from '@gearbox/catalog';
import {
  fileOwnerQuerySchema,
  fileSchema,
  LIMITS,
  type StoredFile,
  type UploadQuery,
  uploadQuerySchema,
} from '@gearbox/contracts';
import { Files } from '@gearbox/runs';
import { Controller, Param, Req, Res } from '@nestjs/common';
import { ApiBody, ApiConsumes } from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { fileBody } from '../http/body';
import type { ApiRequest } from '../http/request';
import { Filter, Route, Who } from '../http/route';

const percentEncoded = (name: string): string =>
  encodeURIComponent(name).replace(/['()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16)}`);

/** The file came from anyone, and is served from the console's origin. A page or a script is therefore plain text. */
function inertHeaders({ name, media_type: type }: StoredFile): Record<string, string> {
  const isText = /^text\/|xml$/.test(type);
  return {
    'content-type': isText ? 'text/plain' : type,
    'content-disposition': `attachment; filename*=UTF-8''${percentEncoded(name)}`,
    'content-security-policy': "sandbox; default-src 'none'",
    'x-content-type-options': 'nosniff',
    'cache-control': 'no-store',
  };
}

@Controller('v1/files')
export class FilesController {
  constructor(private readonly files: Files) {}

  @Route('POST', '', {
    access: 'run',
    takesUserToken: true,
    summary: 'Upload a file, to attach to runs',
    status: 201,
    query: uploadQuerySchema,
    bodyBytes: LIMITS.fileBytes,
    response: fileSchema,
  })
  @ApiConsumes('application/octet-stream')
  @ApiBody({ schema: { type: 'string', format: 'binary' } })
  upload(@Req() request: ApiRequest, @Filter() query: UploadQuery): Promise<StoredFile> {
    return this.files.upload(request.caller, fileBody(request), query);
  }

  @Route('GET', ':id', {
    access: 'read',
    takesUserToken: true,
    summary: "Download a file's bytes",
    query: fileOwnerQuerySchema,
  })
  async download(
    @Who() caller: Caller,
    @Res() reply: FastifyReply,
    @Param('id') id: string,
    @Filter() { user }: UploadQuery,
  ): Promise<void> {
    const { file, bytes } = await this.files.read(caller, id, user);
    void reply.headers(inertHeaders(file)).send(bytes);
  }

  @Route('DELETE', ':id', {
    access: 'run',
    takesUserToken: true,
    summary: 'Erase a file',
    status: 204,
    query: fileOwnerQuerySchema,
  })
  delete(@Who() caller: Caller, @Param('id') id: string, @Filter() { user }: UploadQuery): Promise<void> {
    return this.files.delete(caller, id, user);
  }
}
