export * from './caller';
export * from './catalog';
export * from './changes';
export * from './history';
export * from './keys';
export * from './objects';
export * from './stored-format';
export * from './vault';
