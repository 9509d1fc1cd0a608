import { type ReactNode, useState } from 'react';
import { t } from '../i18n/t';
import { signIn, useCredentials } from '../session/credentials';
import { Button } from '../ui/button';
import { Form, Labelled } from '../ui/form';
import { Notice } from '../ui/notice';
import logo from './logo.svg';
import { PreferenceButtons } from './preference-buttons';

export function SignIn(): ReactNode {
  const refusal = useCredentials((credentials) => credentials.refusal);
  const [key, setKey] = useState('');
  return (
    <main className="centred">
      <Form className="card sign-in" onSubmit={() => signIn(key.trim())}>
        <img src={logo} alt="" width={40} height={40} />
        <h1>{t('Sign in to Gearbox')}</h1>
        <p className="muted">{t('Open the link that "npm start" printed, or paste a key.')}</p>
        {refusal && <Notice tone="danger">{refusal}</Notice>}
        <Labelled label={t('Key')}>
          <input
            type="password"
            required
            autoFocus
            pattern="\s*[!-~][ -~]*"
            value={key}
            onChange={(event) => setKey(event.target.value)}
          />
        </Labelled>
        <Button type="submit" tone="primary">
          {t('Sign in')}
        </Button>
      </Form>
      <div className="row">
        <PreferenceButtons />
      </div>
    </main>
  );
}
