import { stringifyJson } from '@gearbox/contracts';

/** Each restriction is the groups of one document. */
export const distinctRestrictions = (all: string[][]): string[][] => [
  ...new Map(all.map((groups) => [stringifyJson(groups), groups])).values(),
];
