/** The size to cut things to so that all fit in `room`. Small ones stay whole, and the large share what they leave. */
export function fairShare(sizes: number[], room: number): number {
  let left = Math.max(0, room);
  let share = left;
  for (const [index, size] of sizes.toSorted((a, b) => a - b).entries()) {
    share = Math.floor(left / (sizes.length - index));
    if (size > share) break;
    left -= size;
  }
  return share;
}
