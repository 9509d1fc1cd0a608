import { FileCode, LogOut } from 'lucide-react';
import type { ReactNode } from 'react';
import { Link, useLocation } from 'wouter';
import { t } from '../i18n/t';
import { PRIVATE, signOut } from '../session/credentials';
import { useRead } from '../session/queries';
import { useSession } from '../session/session';
import { storedNames } from '../session/storage';
import { IconButton } from '../ui/button';
import { confirmed } from '../ui/confirm';
import logo from './logo.svg';
import { MENU } from './pages';
import { PlaceSwitch } from './place-switch';
import { PreferenceButtons } from './preference-buttons';

const MOST_COUNTED = 99;

export function Brand(): ReactNode {
  return (
    <Link className="brand" to="/" aria-label="Gearbox">
      <img src={logo} alt="" width={26} height={26} />
      <span>Gearbox</span>
    </Link>
  );
}

/** How many things wait for a person, by the page that lists them. */
function useWaiting(): Record<string, number | undefined> {
  const { may, me } = useSession();
  const limit = MOST_COUNTED + 1;
  const waiting = useRead(
    ['waiting'],
    async (client, options) => ({
      '/approvals': (await client.runs.approvals({ limit }, options)).items.length,
      '/operate/changes':
        may.inspect && me.environment === 'prod'
          ? (await client.changes.list({ status: 'pending', limit }, options)).items.length
          : 0,
    }),
    { refetchInterval: 10_000 },
  );
  return waiting.data ?? {};
}

async function leave(): Promise<void> {
  const hasDrafts = storedNames(PRIVATE).some((name) => name.includes(':draft:'));
  if (
    !hasDrafts ||
    (await confirmed(t('Sign out'), t('Drafts that you have not published are removed from this browser.')))
  )
    signOut();
}

export function Navigation({ onChoose }: { onChoose?: () => void }): ReactNode {
  const { may } = useSession();
  const [path] = useLocation();
  const waiting = useWaiting();
  return (
    <>
      <PlaceSwitch />
      <nav className="menu" aria-label={t('Menu')}>
        {MENU.map(({ heading, entries }) => {
          const allowed = entries.filter(({ needs }) => !needs || may[needs]);
          return (
            allowed.length > 0 && (
              <div key={heading ?? ''}>
                {heading && <h2>{t(heading)}</h2>}
                {allowed.map(({ path: to, title, icon: Icon }) => {
                  const count = waiting[to] ?? 0;
                  return (
                    <Link
                      key={to}
                      to={to}
                      onClick={onChoose}
                      title={t(title)}
                      aria-current={path.startsWith(to) ? 'page' : undefined}
                    >
                      <Icon />
                      <span>{t(title)}</span>
                      {count > 0 && <b>{count > MOST_COUNTED ? `${MOST_COUNTED}+` : count}</b>}
                    </Link>
                  );
                })}
              </div>
            )
          );
        })}
      </nav>
      <footer className="menu-footer">
        <PreferenceButtons />
        <a
          className="button icon-button"
          href="/docs"
          target="_blank"
          title={t('API reference')}
          aria-label={t('API reference')}
        >
          <FileCode />
        </a>
        <IconButton icon={LogOut} label={t('Sign out')} onClick={() => void leave()} />
      </footer>
    </>
  );
}
