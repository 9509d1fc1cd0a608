import { createHash } from 'node:crypto';

const SIGNATURES = {
  png: /^89504e47/,
  jpeg: /^ffd8ff/,
  gif: /^47494638/,
  bmp: /^424d/,
  webp: /^52494646.{8}57454250/,
};

/** Stores a picture under its name. */
export type ImageSink = (name: string, bytes: Buffer) => Promise<void>;

/** A picture is named by its content and kind. Undefined for a kind that cannot be read, such as SVG or EMF. */
export function imageName(bytes: Buffer): string | undefined {
  const head = bytes.toString('hex', 0, 12);
  const kind = Object.entries(SIGNATURES).find(([, signature]) => signature.test(head))?.[0];
  return kind && `${createHash('sha256').update(bytes).digest('hex').slice(0, 32)}.${kind}`;
}

export const isImageName = (name: string): boolean => /^[0-9a-f]{32}\.[a-z]{3,4}$/.test(name);
export const imageMediaType = (name: string): string => `image/${name.slice(name.indexOf('.') + 1)}`;
