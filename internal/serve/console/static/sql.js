// The SQL box. A statement runs when asked to, and is never polled.
import { address } from './api.js';
import { barChart } from './chart.js';
import { h } from './dom.js';
import { span } from './format.js';
import { Exact } from './json.js';
import { card, command, empty, form, heading, loading, notice } from './parts.js';
import { changed, go } from './route.js';
import { sortedTable } from './table.js';

const maxBars = 20;

export const title = () => 'SQL';
export const every = Infinity;
export const local = ['sort', 'page'];

const request = (params) => [address('sql', { long_numbers: params.long ? 'text' : null }), params.query];

export async function load({ params, get }) {
  if (!params.query) return {};
  const began = performance.now();
  return { ...await get(...request(params)), took: performance.now() - began };
}

const quoted = (name) => `"${name.replaceAll('"', '""')}"`;
const firstRows = (store) => `SELECT * FROM ${quoted(store.name)}\nLIMIT 100`;

export function render({ model, params, data, error, reload }) {
  function run({ query, long }) {
    const next = { query, long, sort: null, page: null };
    if (query === params.query && long === params.long) reload();
    else go(next);
  }
  function onkeydown(e) {
    if (e.key !== 'Enter' || !(e.ctrlKey || e.metaKey)) return;
    e.preventDefault();
    e.target.form.requestSubmit();
  }
  const example = model.store() ? firstRows(model.store()) : 'SELECT 1';
  return [
    heading('SQL', 'One read-only SQLite statement, over whole stores.'),
    form('form.card.editor', run,
      h('textarea', { id: 'search', name: 'query', rows: 6, required: true, spellcheck: 'false', autocapitalize: 'off', 'aria-label': 'Statement', onkeydown }, params.query ?? example),
      h('div.tools', null, h('button.primary', null, 'Run'), h('kbd', null, 'Ctrl + Enter'),
        h('label.last', null, h('input', { type: 'checkbox', name: 'long', checked: !!params.long }), ' Long numbers as text'))),
    params.query && !error && (data ? answer(params, data) : h('section.card', null, loading())),
    card('Tables', null, h('dl.facts', null, model.stores.map((store) => [
      h('dt', null, h('a', { href: changed({ query: firstRows(store), sort: null, page: null }) }, store.name)),
      h('dd', null, h('code', null, ['key', ...store.fields ?? [...(store.window ? ['window_start', 'window_end'] : []), 'value']].join(', '))),
    ]))),
  ];
}

function answer(params, { columns, rows, warnings = [], took }) {
  const chartable = columns.length === 2 && rows.length > 1 && rows.length <= maxBars
    && rows.every(([name, value]) => typeof name === 'string' && value instanceof Exact);
  return card('Answer', h('span.faint', null, span(took)),
    warnings.map((warning) => notice('warn', warning)),
    chartable && barChart(rows.map(([name, value]) => ({ name, value }))),
    rows.length
      ? sortedTable('Answer', columns.map((name, i) => ({ name, of: (row) => row[i] })), rows)
      : empty('No rows', 'The statement ran, and nothing matched.'),
    command(...request(params)));
}
