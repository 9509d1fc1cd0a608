import { useState } from 'react';
import { useSession } from '../session/session';
import { readStored, writeStored } from '../session/storage';

const MOST_KEPT = 50;

export interface Conversation {
  id: string;
  title: string;
}

export const newId = (): string =>
  Array.from(crypto.getRandomValues(new Uint32Array(3)), (part) => part.toString(36)).join('');

/** The conversations begun in this browser, newest first. Their turns are runs, which the API keeps. */
export function useConversations(): {
  conversations: Conversation[];
  remember: (added: Conversation) => void;
  forget: (id: string) => void;
} {
  const name = `${useSession().storage}conversations`;
  // Read afresh for each change, because another tab may have added one.
  const read = (): Conversation[] => readStored(name) ?? [];
  const [conversations, setConversations] = useState(read);
  function store(all: Conversation[]): void {
    writeStored(name, all);
    setConversations(all);
  }
  return {
    conversations,
    remember(added) {
      if (!read().some(({ id }) => id === added.id)) store([added, ...read()].slice(0, MOST_KEPT));
    },
    forget: (id) => store(read().filter((conversation) => conversation.id !== id)),
  };
}
