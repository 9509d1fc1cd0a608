import { z } from 'zod';

// Otherwise zod tries `new Function`, which the content security policy forbids and reports.
z.config({ jitless: true });
