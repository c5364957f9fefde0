// The SQL box. A statement runs when asked to, and again only if edge could not run it then.
import { address, remembered } from './api.js';
import { barChart } from './chart.js';
import { h } from './dom.js';
import { second, span } from './format.js';
import { Exact } from './json.js';
import { card, command, empty, form, heading, loading, notice } from './parts.js';
import { changed, go } from './route.js';
import { sqlName } from './rows.js';
import { sortedTable } from './table.js';

const maxBars = 20;

export const title = () => 'SQL';
export const every = Infinity;
export const local = ['sort', 'page'];

const url = (params) => address('sql', { long_numbers: params.long ? 'text' : null });

export async function load({ params, get }) {
  if (!params.query) return {};
  const began = performance.now();
  return { ...await get(url(params), { body: params.query }), took: performance.now() - began, ranAt: Date.now() };
}

const firstRows = (store) => `SELECT * FROM ${sqlName(store)}\nLIMIT 100`;

// drafts holds what was typed and not yet run, by the statement that it began from.
const drafts = remembered('sessionStorage', 'drafts');
const allDrafts = () => new Map(JSON.parse(drafts.get() || '[]'));
const draftOf = (params) => allDrafts().get(params.query ?? '');

function keepDraft(params, fields) {
  const all = allDrafts().set(params.query ?? '', fields);
  drafts.set(JSON.stringify([...all].filter(([, draft]) => draft)));
}

export function render({ model, params, data, error, reload }) {
  function run({ query, long }) {
    keepDraft(params, null);
    keepDraft({ query }, null);
    if (query === params.query && long === params.long) reload();
    else go({ query, long, sort: null, page: null });
  }
  const oninput = (e) => keepDraft(params, Object.fromEntries(new FormData(e.target.form)));
  function onkeydown(e) {
    if (e.key !== 'Enter' || !(e.ctrlKey || e.metaKey)) return;
    e.preventDefault();
    e.target.form.requestSubmit();
  }
  const example = model.store() ? firstRows(model.store()) : 'SELECT 1';
  const typed = draftOf(params) ?? params;
  return [
    heading('SQL', 'One read-only SQLite statement, over whole stores.'),
    form('form.card.editor', run,
      h('textarea', { id: 'search', name: 'query', rows: 6, required: true, spellcheck: 'false', autocapitalize: 'off', 'aria-label': 'Statement', onkeydown, oninput }, typed.query ?? example),
      h('div.tools', null, h('button.primary', null, 'Run'), h('kbd', null, 'Ctrl + Enter'),
        h('label.last', null, h('input', { type: 'checkbox', name: 'long', checked: !!typed.long, oninput }), ' Long numbers as text'))),
    params.query && !error && (data ? answer(params, data) : h('section.card', null, loading())),
    card('Tables', null, h('dl.facts', null, model.stores.map((store) => [
      h('dt', { key: store.name }, h('a', { href: changed({ query: firstRows(store), sort: null, page: null }) }, store.name)),
      h('dd', { key: store.name }, h('code', null, ['key', ...store.fields ?? [...(store.window ? ['window_start', 'window_end'] : []), 'value']].join(', '))),
    ]))),
  ];
}

function answer(params, { columns, rows, warnings = [], took, ranAt }) {
  const chartable = columns.length === 2 && rows.length > 1 && rows.length <= maxBars
    && rows.every(([name, value]) => typeof name === 'string' && value instanceof Exact);
  return card('Result', h('span.faint', null, `Ran at ${second(ranAt).slice(11)} UTC, in ${span(took)}`),
    warnings.map((warning) => notice('warn', warning)),
    chartable && barChart(rows.map(([name, value]) => ({ name, value }))),
    rows.length
      ? sortedTable('Result', columns.map((name, i) => ({ name, of: (row) => row[i] })), rows)
      : empty('No rows', 'The statement ran, and nothing matched.'),
    command(url(params), params.query));
}
