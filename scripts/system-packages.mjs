import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const INSTALL_COMMANDS = {
  'apt-get': (name) => [
    ['apt-get', 'update', '-qq'],
    ['apt-get', 'install', '-y', '-qq', name],
  ],
  dnf: (name) => [['dnf', 'install', '-y', name]],
  pacman: (name) => [['pacman', '-S', '--noconfirm', name]],
  apk: (name) => [['apk', 'add', name]],
  brew: (name) => [['brew', 'install', name]],
};

export const isOnPath = (program) =>
  process.env.PATH.split(delimiter).some((folder) => existsSync(join(folder, program)));

function stop(message) {
  console.error(message);
  process.exit(1);
}

/** Installs the package that `packages` names for this system's package manager, unless one of `programs` is there. */
export function ensureProgram(programs, packages) {
  if (programs.some(isOnPath)) return;
  const manager = Object.keys(packages).find(isOnPath);
  if (!manager) stop(`${programs[0]} is not on PATH. Install it, then try again.`);
  const commands = INSTALL_COMMANDS[manager](packages[manager]);
  const sudo = manager === 'brew' || process.getuid() === 0 ? [] : ['sudo'];
  const byHand = commands.map((command) => [...sudo, ...command].join(' ')).join(' && ');
  if (sudo.length > 0 && spawnSync('sudo', ['-n', 'true']).status !== 0) {
    stop(`${programs[0]} is missing. Install it, then try again: ${byHand}`);
  }
  console.log(`${programs[0]} is missing. Installing it: ${byHand}`);
  for (const command of commands) {
    const [program, ...args] = [...sudo, ...command];
    const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
    if (spawnSync(program, args, { stdio: ['ignore', 'ignore', 'inherit'], env }).status !== 0)
      stop(`This failed: ${byHand}`);
  }
}
