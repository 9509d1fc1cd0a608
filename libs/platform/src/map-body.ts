export interface BodyMapper {
  /** Gives the bytes to pass on, which may be none, or null to end the body here. */
  chunk(bytes: Uint8Array): Uint8Array | null | Promise<Uint8Array | null>;
  /** Called when the body ends, breaks or is given up. What it gives for a whole body is passed on. */
  end(): Uint8Array | undefined;
}

/** The part of a stream's reader that a body is read through. */
export interface BodySource {
  read(): Promise<{ value?: Uint8Array }>;
  cancel(reason?: unknown): Promise<void>;
}

/** A body that is changed as it is read. `pipeThrough` would cost as much as the request itself. */
export function mapBody(source: BodySource, mapper: BodyMapper): ReadableStream<Uint8Array> {
  function cancel(reason?: unknown): Promise<void> {
    mapper.end();
    return source.cancel(reason);
  }
  async function pull(controller: ReadableStreamDefaultController<Uint8Array>): Promise<void> {
    for (let { value } = await source.read(); value; { value } = await source.read()) {
      const bytes = await mapper.chunk(value);
      if (bytes === null) return cancel().finally(() => controller.close());
      if (bytes.length > 0) return controller.enqueue(bytes);
    }
    const rest = mapper.end();
    if (rest?.length) controller.enqueue(rest);
    controller.close();
  }
  return new ReadableStream<Uint8Array>({
    pull: (controller) =>
      pull(controller).catch((error: unknown) => {
        void cancel(error).catch(() => {});
        throw error;
      }),
    cancel,
  });
}
