import { GearboxError } from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import { addressOf, type Server, type ServerAccess } from '@gearbox/tools';

/** The way to a server as the run pinned it, and its definition of today, by which an admin withdraws what a run had. */
export async function accessTo(name: string, context: StepContext): Promise<{ access: ServerAccess; today: Server }> {
  const current = async (): Promise<Server | undefined> => (await context.liveSnapshot()).servers.get(name);
  const pinned = context.snapshot.servers.get(name);
  // Once an admin has been told that a tool is withdrawn, no later call may go out.
  const today = (await context.liveSnapshot({ exact: true })).servers.get(name);
  if (!pinned || !today) throw new GearboxError('unknown_tool', `There is no MCP server "${name}" in the catalog.`);
  const access: ServerAccess = {
    tenant: context.tenant,
    server: { ...pinned, rate_limit_per_minute: today.rate_limit_per_minute },
    signal: context.signal,
    deadline: context.deadline,
    secret: (alias) => context.secret(alias),
    isRegistered: async () => (await current()) !== undefined,
    onTools: async (tools) => {
      // A run pinned to a former address must not overwrite what the present one offers.
      const latest = await current();
      if (latest && addressOf(latest) === addressOf(pinned)) await context.recordTools(name, tools);
    },
  };
  return { access, today };
}
