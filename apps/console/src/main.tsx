import './ui/theme.css';
import './ui/ui.css';
import './shell/shell.css';
import { createRoot } from 'react-dom/client';
import { signInFromLink } from './session/credentials';
import { App } from './shell/app';
import { applyPreferences } from './shell/preferences';

signInFromLink();
addEventListener('hashchange', signInFromLink);
await applyPreferences();
createRoot(document.getElementById('root') as HTMLElement).render(<App />);
