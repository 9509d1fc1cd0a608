/** Runs the work of each key in the order in which it came. Different keys go side by side. */
export class OneAtATime {
  private readonly newest = new Map<string, Promise<unknown>>();

  isBusy(key: string): boolean {
    return this.newest.has(key);
  }

  run<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const { newest } = this;
    const running = (newest.get(key) ?? Promise.resolve()).then(work, work).finally(() => {
      if (newest.get(key) === running) newest.delete(key);
    });
    newest.set(key, running);
    return running;
  }
}
