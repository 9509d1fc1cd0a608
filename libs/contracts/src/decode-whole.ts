/** Outside a stream, some releases of Node read windows-1252 as Latin-1, and lose its quotes and dashes. */
export const decodeWhole = (decoder: InstanceType<typeof TextDecoder>, bytes: Uint8Array): string =>
  decoder.decode(bytes, { stream: true }) + decoder.decode();
