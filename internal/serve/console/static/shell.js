// What surrounds every view, and the prompt for a token.
import { remembered, token } from './api.js';
import { backfillBadge } from './backfill.js';
import { health } from './cluster.js';
import { h, redraw, svg } from './dom.js';
import { form, notice } from './parts.js';
import { link } from './route.js';

const theme = remembered('localStorage', 'theme');
const nextTheme = { '': 'dark', dark: 'light', light: '' };

const icons = {
  windowed: 'M2 12l4-5 3 3 5-7',
  plain: 'M2.5 4h11M2.5 8h7M2.5 12h4',
  sql: 'M3 4l4 4-4 4M9 12h4',
  pipeline: 'M1.5 6h4v4h-4zM10.5 2h4v4h-4zM10.5 10h4v4h-4zM5.5 8l5-4M5.5 8l5 4',
  cluster: 'M2.5 2.5h11v4h-11zM2.5 9.5h11v4h-11zM5 4.5h0M5 11.5h0',
  rejected: 'M8 2l6.5 11.5h-13zM8 6.5v3M8 11.5h0',
  why: 'M5 5.5a3 3 0 1 1 4.5 2.6C8.5 8.7 8 9.2 8 10.5M8 13.5h0',
};
const pages = { sql: 'SQL', pipeline: 'Pipeline', cluster: 'Cluster', rejected: 'Rejected', why: 'Why this number?' };

const logo = () => h('img', { src: 'console/icon.svg', alt: '', width: 26, height: 26 });

function applyTheme() {
  document.documentElement.dataset.theme = theme.get();
}
applyTheme();

export function shell({ model, route, paused, pause, useToken }, content) {
  const item = (icon, text, href, here, mark) => h('a', { key: href, href, 'aria-current': here && 'page' },
    svg('svg', { viewBox: '0 0 16 16', 'aria-hidden': 'true' }, svg('path', { d: icons[icon] })), h('span.name', null, text), mark);
  const shownStore = model.status && route.view === 'store' && model.store(route.params.name);
  const [tone, words] = paused ? ['plain', 'Paused'] : health(model);
  const retheme = () => { theme.set(nextTheme[theme.get()] ?? ''); applyTheme(); redraw(); };
  return [
    h('button.skip', { onclick: () => document.querySelector('main').focus() }, 'Skip to the content'),
    h('aside', null,
      h('a.brand', { href: '#/' }, logo(), h('strong', null, 'edge'), h('span.name', null, model.status?.name)),
      h('nav', { 'aria-label': 'Views' },
        h('h2', null, 'Stores'),
        h('div', null, model.stores?.map((s) =>
          item(s.window ? 'windowed' : 'plain', s.name, link('store', { name: s.name }), s === shownStore, backfillBadge(model.backfill(s.name))))),
        h('h2', null, 'Inspect'),
        h('div', null, Object.entries(pages).map(([view, text]) => item(view, text, link(view), view === route.view)))),
      h('footer', null,
        h(`a.health.${tone}`, { href: link('cluster'), title: words }, h('i'), h('span', null, words)),
        h('div.tools', null,
          h('button', { id: 'pause', 'aria-pressed': String(paused), onclick: pause }, paused ? 'Resume' : 'Pause'),
          h('button', { onclick: retheme, title: 'Change the theme' }, `Theme: ${theme.get() || 'auto'}`),
          token.get() && h('button', { onclick: () => useToken('') }, 'Forget token')))),
    h('main', { tabindex: -1 }, content),
  ];
}

export function tokenPrompt(problem, useToken) {
  return h('div.gate', { id: 'gate' }, form('form.card', (fields) => useToken(fields.token.trim()),
    h('div.brand', null, logo(), h('strong', null, 'edge')),
    h('h1', null, 'This instance needs a token'),
    h('p.faint', null, 'Give one from --token or the tokens file. It stays in this tab, and goes only to this instance.'),
    h('input', { id: 'token', name: 'token', type: 'password', required: true, pattern: '[ -~]+', autocomplete: 'off', 'aria-label': 'Token', placeholder: 'Token' }),
    h('button.primary', null, 'Continue'),
    token.get() && notice('bad', problem.message)));
}
