import type { ChangeResult } from '@gearbox/contracts';
import type { FastifyReply } from 'fastify';

const statusOf = ({ status }: ChangeResult): number => (status === 'pending' ? 202 : 200);

export function sendChange(reply: FastifyReply, result: ChangeResult): void {
  void reply.status(statusOf(result)).send(result);
}

/** For a change of one object. */
export function sendSaved(reply: FastifyReply, result: ChangeResult): void {
  const {
    items: [item],
    warnings,
    change_id,
  } = result;
  if (!change_id) reply.header('etag', `"${item?.version}"`);
  void reply.status(statusOf(result)).send({ name: item?.name, version: item?.version, warnings, change_id });
}
