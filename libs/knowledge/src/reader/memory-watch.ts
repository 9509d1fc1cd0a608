import { workerData } from 'node:worker_threads';

// A thread of the reader, so it keeps watch even while a parser hogs the main one. Unlike the heap's own limit, it
// also counts buffers, WebAssembly and native libraries.
const { maxBytes, parentId } = workerData as { maxBytes: number; parentId: number };

setInterval(() => {
  if (process.memoryUsage.rss() > maxBytes || process.ppid !== parentId) process.kill(process.pid, 'SIGKILL');
}, 50);
