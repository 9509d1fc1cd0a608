import { type Finding, GearboxError, type Json, messageOf, type TriggerDefinition } from '@gearbox/contracts';
import { compileExpression, compileTemplate, evaluateCondition, type Variables } from '@gearbox/graph';
import { nullIfLost } from './catalog-blobs';
import { scheduleOf } from './schedule';
import type { TenantCatalog } from './tenant-catalog';

function checkSchedule(trigger: TriggerDefinition & { cron: string }): void {
  const { cron, timezone } = trigger;
  try {
    if (!/^(@\w+|\S+(\s+\S+){4,5})$/.test(cron.trim()))
      throw new Error('it takes five fields, or six with seconds first');
    new Intl.DateTimeFormat('en', { timeZone: timezone }).format();
    scheduleOf(trigger).after(Date.now());
  } catch (error) {
    throw new GearboxError('invalid_request', `"${cron}" is no schedule: ${messageOf(error)}`);
  }
}

const variablesOf = ({ webhook }: TriggerDefinition): string[] => (webhook ? ['body', 'headers'] : ['scheduled_at']);

function checkTrigger(trigger: TriggerDefinition): void {
  const { cron, input = null, when = 'true' } = trigger;
  if (cron !== undefined) checkSchedule({ ...trigger, cron });
  const variables = variablesOf(trigger);
  const inScope = (name: string): boolean => variables.includes(name);
  const names = [...compileTemplate(input, inScope).names, ...compileExpression(when, inScope).names];
  const stranger = names.find((name) => !inScope(name));
  if (stranger)
    throw new GearboxError(
      'invalid_expression',
      `An expression names "${stranger}", and this trigger sees only "${variables.join('" and "')}".`,
    );
}

/** What is wrong with its schedule or its expressions. No other object bears on that. */
export function errorsOfTrigger(trigger: TriggerDefinition): Finding[] {
  try {
    checkTrigger(trigger);
    return [];
  } catch (error) {
    if (!(error instanceof GearboxError)) throw error;
    return [{ code: error.code, node: null, message: error.message }];
  }
}

/** The input of the run that these values call for, or undefined if `when` is false. */
export function triggerInput({ input, when, webhook }: TriggerDefinition, values: Variables): Json | undefined {
  const inScope = (name: string): boolean => Object.hasOwn(values, name);
  if (when !== undefined && !evaluateCondition(compileExpression(when, inScope), values)) return undefined;
  if (input !== undefined) return compileTemplate(input, inScope).render(values);
  return webhook ? (values.body ?? null) : values;
}

export const isScheduled = (trigger: TriggerDefinition | null): boolean =>
  trigger?.cron !== undefined && trigger.enabled !== false;

/** When the trigger was last turned on, if not before `since`. It may have been off, or gone, between two looks at it. */
export async function turnedOnAt(catalog: TenantCatalog, name: string, since: number): Promise<number | undefined> {
  const versions = catalog.log.versions('triggers', name);
  for (const { version, entry } of versions.filter((saved) => Date.parse(saved.entry.at) >= since).reverse()) {
    const earlier = await catalog.bodyOf(catalog.log.version('triggers', name, version - 1) ?? {}).catch(nullIfLost);
    if (!isScheduled(earlier as TriggerDefinition | null)) return Date.parse(entry.at);
  }
  return undefined;
}
