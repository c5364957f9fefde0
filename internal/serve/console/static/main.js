// Three polls keep the page current: the heartbeat, the model, and the view's own data. None
// waits for another, so a slow query never hides an outage, or its end.
//
// A view is a module with title() and render(), and maybe load(), `every` (the milliseconds
// between loads), `local` (the parameters that need no new load) and basis() (the part of the
// model that its data must fit).
import { alerts } from './alerts.js';
import { address, ask, snapshotOf, token } from './api.js';
import * as cluster from './cluster.js';
import { h, patch } from './dom.js';
import { Model } from './model.js';
import { empty, loading, notice } from './parts.js';
import * as pipeline from './pipeline.js';
import { Poll } from './poll.js';
import * as rejected from './rejected.js';
import { current } from './route.js';
import { shell, tokenPrompt } from './shell.js';
import * as sql from './sql.js';
import * as store from './store.js';
import * as why from './why.js';

const views = new Map(Object.entries({ store, sql, pipeline, cluster, rejected, why }));
const unknown = { title: () => 'Not found', render: () => empty('There is no such page', 'Choose one from the menu.') };
const interval = 1500;
// An instance that hangs shows as gone after the sum of these two.
const [beatInterval, beatPatience] = [1000, 3000];
// A view rests this many times as long as its requests took, so a slow cluster is asked less.
const restFactor = 4;
const longestRest = 30_000;
const noAnswer = { data: null, lag: 0, behind: false, snapshot: null };

let model = new Model();
let route, view;
let page = {}; // the view's question, and its data or error; `stale` until the question has an answer
let paused = false;
let silent = false;

// The status can't be the heartbeat, as it rightly takes seconds while another instance hangs.
const heartbeat = new Poll((signal) => ask(address('healthz'), { signal, patience: beatPatience }), ({ error }) => {
  const wasSilent = silent;
  silent = error?.status === 0;
  if (silent) {
    model.fail(error);
    draw();
  } else if (wasSilent) {
    overview.restart();
  }
  return beatInterval;
});

const overview = new Poll((signal) => Model.read(signal), ({ value, error, took }) => {
  const before = model.outlook();
  if (error) model.fail(error);
  else model.take(value);
  page.behind ||= model.isFarBehind(page.lag); // The rate may be known only now.
  // What the view last met may be over, so it doesn't sit out its rest.
  if (!error && model.outlook() !== before && repeats()) {
    if (page.error?.passing) page = { ...page, error: null, stale: true };
    reread();
  }
  follow();
  return Math.max(interval - took, interval / 3);
});

const content = new Poll(async (signal) => {
  const status = model.status;
  const marks = { lag: 0, snapshot: null };
  function onHeaders(headers) {
    marks.lag = Math.max(marks.lag, Number(headers.get('Edge-Lag')));
    marks.snapshot = snapshotOf(headers) ?? marks.snapshot;
  }
  const get = (url, options) => ask(url, { ...options, signal, onHeaders });
  const data = await view.load({ model, params: route.params, get, previous: page.stale ? null : page.data });
  return { data, status, ...marks };
}, ({ value, error, took }) => {
  const searched = page.stale; // A first load takes longer, and says little of the next.
  if (error) {
    page = { ...page, error, stale: false, ...((page.stale || error.backfill) && noAnswer) };
  } else {
    const { status, ...answer } = value;
    model.statusBeforeRows = status;
    page = { ...page, ...answer, error: null, stale: false, readAt: Date.now(), behind: model.isFarBehind(answer.lag) };
  }
  draw();
  if (paused || !repeats()) return Infinity;
  return error ? interval : Math.max(view.every ?? interval, searched ? 0 : Math.min(longestRest, restFactor * took));
});

// repeats reports whether the view's question is worth asking again.
const repeats = () => page.error?.passing || (view.every !== Infinity && page.error?.status !== 400);

const refusal = () => [model.error, page.error].find((e) => e?.status === 401) ?? (model.error?.status === 403 && token.get() ? model.error : null);

function reread() {
  if (model.status && view.load && !document.hidden && (page.stale || (!paused && repeats()))) content.restart();
  else content.stop();
}

// wake starts the polls that should run, and stops the others.
function wake() {
  for (const poll of [heartbeat, overview]) {
    if (paused || document.hidden) poll.stop();
    else poll.restart();
  }
  reread();
}

// follow asks a new question if the hash or the pipeline has changed, and draws.
function follow() {
  const before = page;
  route = current();
  view = views.get(route.view) ?? unknown;
  const subject = JSON.stringify([route.view, route.params.name]);
  const basis = JSON.stringify([subject, model.status && (view.basis?.({ model, params: route.params }) ?? null)]);
  const question = JSON.stringify([basis, !model.status, Object.entries(route.params).filter(([name]) => !view.local?.includes(name))]);
  if (question !== before.question) {
    // While a store's filter changes, the last answer stays, dimmed, so that the page doesn't jump.
    const kept = basis === before.basis && view === store ? before : noAnswer;
    page = { ...kept, subject, basis, question, error: null, stale: true };
    if (subject !== before.subject) scrollTo(0, 0);
    reread();
  }
  draw();
}

function reload() {
  page.question = null;
  follow();
}

function useToken(text) {
  token.set(text);
  model = new Model();
  paused = false;
  reload();
  wake();
}

function pause() {
  paused = !paused;
  wake();
  draw();
}

// cardWidth is the room inside a card.
function cardWidth() {
  const room = document.querySelector('.view');
  return Math.max(260, (room?.clientWidth ?? 900) - 34);
}

// A view that throws must not leave its last picture standing as if it were live.
function render(context) {
  try {
    return view.render(context);
  } catch (error) {
    reportError(error);
    return notice('bad', `The console can't draw this page (${error.message}). Reload it.`);
  }
}

function draw() {
  const app = document.getElementById('app');
  if (refusal()) {
    [heartbeat, overview, content].forEach((poll) => poll.stop());
    patch(app, [tokenPrompt(refusal(), useToken)]);
    document.getElementById('token').focus();
    return;
  }
  const context = { model, params: route.params, data: page.data, error: page.error, width: cardWidth(), reload };
  if (model.status) document.title = [view.title(context), model.status.name, 'edge'].filter(Boolean).join(' · ');
  const classes = [model.error || page.error ? 'failed' : '', model.error || (page.data && (page.error || page.stale)) ? 'stale' : ''];
  patch(app, shell({ model, route, paused, pause, useToken }, [
    h('div.alerts', null, alerts(model, page)),
    h('div.view', { key: page.subject, class: classes.join(' ') }, model.status ? render(context) : loading()),
  ]));
}

addEventListener('hashchange', follow);
addEventListener('redraw', draw);
addEventListener('resize', draw);
document.addEventListener('visibilitychange', wake);
addEventListener('keydown', (e) => {
  if (e.key !== '/' || e.ctrlKey || e.metaKey || e.target.matches('input, textarea, select')) return;
  e.preventDefault();
  document.getElementById('search')?.focus();
});
follow();
wake();
