// A stand-in for a help desk's REST API.
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

const A_PAGE = 250;
const COMPLAINTS = ['I was charged twice.', 'My parcel has not come.'];
const reports = [];

// A Sunday is quiet, so that a first try costs few model calls.
const ticketsOn = (day) => (new Date(day).getUTCDay() === 0 ? 20 : 2000);
const ticket = (number) => ({
  subject: `Ticket ${number}`,
  messages: [
    { author: 'customer', text: COMPLAINTS[number % 2] },
    { author: 'agent', text: 'We are looking into it.' },
  ],
});

// Gearbox may be restarting, and the run waits until this call has got through.
async function sendReview(url) {
  const body = JSON.stringify({ note: 'These look right.' });
  const response = await fetch(url, { method: 'POST', body }).catch(() => undefined);
  if (!response || response.status >= 500) setTimeout(sendReview, 500, url);
}

const ROUTES = {
  'GET /tickets'({ searchParams }) {
    const first = Number(searchParams.get('cursor'));
    const total = ticketsOn(searchParams.get('day'));
    const items = Array.from({ length: Math.min(A_PAGE, total - first) }, (_, index) => ticket(first + index));
    return { items, next: first + A_PAGE < total ? first + A_PAGE : null };
  },
  'POST /reviews'(_url, { callback_url }) {
    setTimeout(sendReview, 500, callback_url);
    return {};
  },
  'POST /reports': (_url, report) => ({ number: reports.push(report) }),
  'GET /reports': () => reports,
};

createServer(async (request, response) => {
  const url = new URL(request.url, 'http://helpdesk');
  const answer = ROUTES[`${request.method} ${url.pathname}`]?.(url, request.method === 'POST' && (await json(request)));
  response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json' }).end(JSON.stringify(answer));
}).listen(Number(process.env.PORT ?? 8099), '127.0.0.1');
