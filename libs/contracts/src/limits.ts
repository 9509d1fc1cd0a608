const MB = 1024 * 1024;

export const LIMITS = {
  bodyBytes: 8 * MB,
  yamlBytes: MB,
  bodyNesting: 100,
  uploadBytes: 100 * MB,
  fileBytes: 20 * MB,
  attachments: 20,
  /** In one model's prompt, and as data URLs in one input or result. */
  filesAtOnce: 100,
  toolResultBytes: 16 * MB,
  outputBytes: 64 * MB,
  graphNodes: 1000,
  nesting: 8,
  runSteps: 100_000,
  runSeconds: 3600,
  stepSeconds: 600,
  approvalSeconds: 7 * 24 * 3600,
  waitSeconds: 366 * 24 * 3600,
  openWaits: 1000,
  /** Runs of one conversation that have their turn or wait for it. */
  queuedTurns: 1000,
  signalBytes: MB,
  earlySignals: 1000,
  testCases: 10_000,
  testChecks: 50,
  testTurns: 50,
} as const;

export function nestsTooDeep(value: unknown, depth = 1): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth > LIMITS.bodyNesting || Object.values(value).some((member) => nestsTooDeep(member, depth + 1));
}
