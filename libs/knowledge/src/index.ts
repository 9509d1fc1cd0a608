export { parseHtml } from './formats/html';
export * from './formats/markdown';
export * from './search/search-index';
export * from './search/sqlite/sqlite-index';
export * from './text/analyser';
export * from './text/blocks';
export * from './text/chunker';
