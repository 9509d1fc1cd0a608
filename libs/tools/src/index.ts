export * from './content';
export * from './server-access';
export * from './tool-client';
