import { GearboxError, type Registered, type Snapshot, type ToolSource } from '@gearbox/contracts';
import type { StepContext } from '@gearbox/graph';
import { type Access, addressOf, type Server, type ServerAccess } from '@gearbox/tools';

/** The way to a server or an API as the run pinned it, and its definition of today, by which an admin withdraws what a run had. */
export async function pinnedAccess<Definition extends ToolSource>(
  what: string,
  find: (snapshot: Snapshot) => Registered<Definition> | undefined,
  context: StepContext,
): Promise<{ access: Access<Definition>; today: Registered<Definition> }> {
  const pinned = find(context.snapshot);
  // Once an admin has been told that a tool is withdrawn, no later call may go out.
  const today = find(await context.liveSnapshot({ exact: true }));
  if (!pinned || !today) throw new GearboxError('unknown_tool', `There is no ${what} in the catalog.`);
  const access: Access<Definition> = {
    tenant: context.tenant,
    server: { ...pinned, rate_limit_per_minute: today.rate_limit_per_minute },
    signal: context.signal,
    deadline: context.deadline,
    caller: { waiter: context.idempotencyKey, isBatch: context.isBatch },
    secret: (alias) => context.secret(alias),
    hide: (secret) => context.hide(secret),
  };
  return { access, today };
}

export async function accessTo(name: string, context: StepContext): Promise<{ access: ServerAccess; today: Server }> {
  const current = async (): Promise<Server | undefined> => (await context.liveSnapshot()).servers.get(name);
  const { access: pinned, today } = await pinnedAccess<Server>(
    `MCP server "${name}"`,
    ({ servers }) => servers.get(name),
    context,
  );
  const access: ServerAccess = {
    ...pinned,
    isRegistered: async () => (await current()) !== undefined,
    onTools: async (tools) => {
      // A run pinned to a former address must not overwrite what the present one offers.
      const latest = await current();
      if (latest && addressOf(latest) === addressOf(pinned.server)) await context.recordTools(name, tools);
    },
  };
  return { access, today };
}
