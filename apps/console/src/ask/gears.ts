import type { Ask } from '@gearbox/sdk';
import { Brain, GraduationCap, type LucideIcon, Zap } from 'lucide-react';
import type { Message } from '../i18n/t';

export type Gear = NonNullable<Ask['mode']>;

export const GEARS: Record<Gear, { label: Message; icon: LucideIcon; summary: Message }> = {
  fast: { label: 'Fast', icon: Zap, summary: 'A short answer from the best passages of your knowledge base.' },
  think: { label: 'Think', icon: Brain, summary: 'Chooses between the wiki and your skills, and shows its steps.' },
  expert: {
    label: 'Expert',
    icon: GraduationCap,
    summary: 'Searches the knowledge base and the wiki, then writes a full analysis.',
  },
};
