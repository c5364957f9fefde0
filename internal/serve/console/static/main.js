// The loop: read the hash, load, draw, wait.
//
// A view is a module with title() and render(), and maybe load(), `every` (the milliseconds
// between loads) and `local` (the parameters that need no new load).
import { ask, token } from './api.js';
import * as cluster from './cluster.js';
import { h, patch } from './dom.js';
import { Model } from './model.js';
import { empty, loading, notice } from './parts.js';
import * as pipeline from './pipeline.js';
import * as rejected from './rejected.js';
import { current } from './route.js';
import { shell, tokenPrompt } from './shell.js';
import * as sql from './sql.js';
import * as store from './store.js';
import * as why from './why.js';

const views = new Map(Object.entries({ store, sql, pipeline, cluster, rejected, why }));
const unknown = { title: () => 'Not found', render: () => empty('There is no such page', 'Choose one from the menu.') };
const interval = 1500;
// The console rests this many times as long as its requests took, so a slow cluster is asked less.
const restFactor = 4;

let model = new Model();
let route, view;
let page = {}; // the view's question, its data or error, and when it is due again
let statusError = null;
let paused = false;
let timer, requests;

async function refresh() {
  clearTimeout(timer);
  requests?.abort();
  if (document.hidden) return;
  const { signal } = requests = new AbortController();
  const began = performance.now();
  const repeated = !view.load || !page.stale; // A first load also searches, and says little of the next.
  const failure = (work) => work.then(() => null, (error) => error);

  // A new question doesn't wait for the status, which is slow while an instance is away.
  const status = failure(model.refresh(signal));
  if (!model.status) await status;
  if (signal.aborted) return;
  if (model.status && view.load && began >= page.due) {
    draw();
    const get = (url, body) => ask(url, signal, body);
    const before = model.status;
    let data;
    const error = await failure(view.load({ model, params: route.params, get, previous: page.stale ? null : page.data }).then((d) => { data = d; }));
    if (signal.aborted) return;
    if (data) model.statusBeforeRows = before;
    page = { ...page, error, data: data ?? (page.stale ? null : page.data), stale: false, due: began + (view.every ?? 0) };
    draw();
  }
  const error = await status;
  if (signal.aborted) return;
  statusError = error;
  draw();
  if (!paused && !refusal()) timer = setTimeout(refresh, Math.max(interval, repeated ? restFactor * (performance.now() - began) : 0));
}

const refusal = () => [statusError, page.error].find((e) => e?.status === 401) ?? (statusError?.status === 403 && token.get() ? statusError : null);

function navigate() {
  const before = page;
  route = current();
  view = views.get(route.view) ?? unknown;
  const subject = JSON.stringify([route.view, route.params.name]);
  const question = JSON.stringify([route.view, Object.entries(route.params).filter(([name]) => !view.local?.includes(name))]);
  if (question === before.question) return draw();
  // While a store's filter changes, the last answer stays, dimmed, so that the page doesn't jump.
  const same = subject === before.subject;
  page = { subject, question, due: 0, stale: true, data: same && view === store ? before.data : null };
  if (!same) scrollTo(0, 0);
  draw();
  refresh();
}

function reload() {
  page = {};
  navigate();
}

function useToken(text) {
  token.set(text);
  model = new Model();
  statusError = null;
  reload();
}

function pause() {
  paused = !paused;
  draw();
  refresh();
}

// cardWidth is the room inside a card.
function cardWidth() {
  const content = document.querySelector('.view');
  return Math.max(260, (content?.clientWidth ?? 900) - 34);
}

function draw() {
  const app = document.getElementById('app');
  if (refusal()) {
    patch(app, [tokenPrompt(refusal(), useToken)]);
    document.getElementById('token').focus();
    return;
  }
  const error = statusError ?? page.error;
  const context = { model, params: route.params, data: page.data, error: page.error, width: cardWidth(), reload };
  if (model.status) document.title = [view.title(context), model.status.name, 'edge'].filter(Boolean).join(' · ');
  const outdated = error && (statusError ? model.status : page.data);
  patch(app, shell({ model, route, paused, failing: statusError, pause, useToken }, [
    h('div.alerts', null,
      error && notice('bad', error.message, outdated && ' What is shown below is from before.'),
      !error && model.status?.complete === false && notice('warn', 'Not every partition has reported, so counts and lag may be too low.')),
    h('div.view', { id: `view ${page.subject}`, class: [error && 'failed', (outdated || (page.stale && page.data)) && 'stale'].filter(Boolean).join(' ') },
      model.status ? view.render(context) : loading()),
  ]));
}

addEventListener('hashchange', navigate);
addEventListener('redraw', draw);
addEventListener('resize', draw);
document.addEventListener('visibilitychange', () => (!paused || page.stale) && refresh());
addEventListener('keydown', (e) => {
  if (e.key !== '/' || e.ctrlKey || e.metaKey || e.target.matches('input, textarea, select')) return;
  e.preventDefault();
  document.getElementById('search')?.focus();
});
navigate();
