// A store: its chart and its rows.
import { keyParam, storeAddress } from './api.js';
import { barChart, colours, timeChart } from './chart.js';
import { h } from './dom.js';
import { counted, digits, iso, millis, rough, second, shown, span, total } from './format.js';
import { compare, Exact } from './json.js';
import { badge, card, command, empty, form, heading, labelled, loading, select, tiles } from './parts.js';
import { amend, changed, go, link } from './route.js';
import {
  fieldColumns, fieldOf, identity, keyColumn, keyParams, newestStart, numericFields, rowLimit, startOf, stepOf, usualSpan, windowColumn,
} from './rows.js';
import { sortedTable } from './table.js';

const maxWindows = 1500; // of one key in a chart
const maxBars = 12;
const ranges = ['1m', '5m', '15m', '1h', '6h', '1d', '7d', '30d', '1y'];
const firstPage = { after: null, page: null };

export const title = ({ model, params }) => model.store(params.name)?.name;
export const local = ['sort', 'page'];

function keyFilter(node, params) {
  if (params.key != null) return { key: keyParam(params) };
  if (!params.prefix) return {};
  // A composite key is a JSON array, whose opening nobody should have to type.
  const composite = node.key_fields.length > 1 && !params.prefix.startsWith('[');
  return { prefix: composite ? JSON.stringify([params.prefix]).slice(0, -2) : params.prefix };
}

function chosenField(store, node, rows, params) {
  const fields = numericFields(store, node, rows);
  return fields.includes(params.field) ? params.field : fields[0];
}

// largest returns a row for each of the keys whose values are greatest in size.
function largest(rows, field) {
  const sizes = [...Map.groupBy(rows, identity).values()].map((own) =>
    [total(own, (row) => (fieldOf(row, field) instanceof Exact ? Math.abs(fieldOf(row, field)) : 0)), own[0]]);
  return sizes.sort(([a], [b]) => b - a).slice(0, colours).map(([, row]) => row);
}

export async function load({ model, params, get, previous }) {
  const store = model.store(params.name);
  if (!store) return {};
  const node = model.node(store.name);
  const rowsOf = (more) => storeAddress(store.name, 'rows', { ...keyFilter(node, params), ...more });
  let newest, range = {};
  if (store.window && params.range === 'custom') {
    range = { from: params.from || null, to: params.to || null };
  } else if (store.window) {
    newest = await newestStart(get, store, params.key != null ? params : null, previous?.newest);
    const length = Math.max(0, (millis(params.range ?? '') || usualSpan(store)) - stepOf(store)); // The newest window counts too.
    if (newest != null) range = { from: iso(Math.max(newest - length, Date.parse('0000-01-01T00:00:00Z'))) };
  }
  const url = rowsOf({ ...range, limit: rowLimit, after: params.after });
  const { rows, next } = await get(url);
  const data = { url, rows, next, newest, from: range.from, charted: rows, partial: next != null || params.after != null };
  const step = store.window ? stepOf(store) : 0;
  if (!data.partial || !step || newest == null || newest - Date.parse(range.from) > maxWindows * step) return data;

  // The range has too many rows to read, so the chart follows the keys that lead its last windows.
  const { rows: last } = await get(rowsOf({ from: iso(newest - step), limit: rowLimit }));
  const leaders = largest(last.length ? last : rows, chosenField(store, node, rows, params));
  if (!leaders.length) return data;
  const chart = await get(storeAddress(store.name, 'rows', { key: leaders.map(keyParam), ...range, limit: colours * (maxWindows + 2) }));
  return { ...data, charted: chart.rows, sampled: last.length || rows.length };
}

export function render({ model, params, data, width }) {
  const store = model.store(params.name);
  if (!store && params.name != null) return empty('There is no such store', shown(params.name), ' is not among those that you may read.');
  if (!store) return empty('There are no stores', 'Only tables can be queried. ', h('a', { href: link('pipeline') }, 'See the pipeline'), '.');
  const node = model.node(store.name);
  const about = node.steps.filter((s) => ['from', 'topic', 'group by', 'window', 'retain'].includes(s.step)).map((s) => `${s.step} ${s.text}`);
  return [
    heading(store.name, about.join(' · ') || store.window,
      h('a.button', { href: link('why', { name: store.name, ...keyParams(params) }) }, 'Why is this number so?')),
    summary(model, store),
    h('section.card.plot', null, controls(store, node, params, data), data ? chart(model, store, params, data, width) : loading()),
    data?.url && card('Rows', pages(params, data), data.rows.length > 0 && rowsTable(model, store, data), command(data.url)),
  ];
}

function summary(model, store) {
  const counts = model.counts(store.name);
  const rate = model.rate(store.name, 'read');
  const rejected = total(model.upstream(store.name), (n) => model.counts(n.name).rejected);
  const behind = Date.now() - Date.parse(counts.watermark);
  const graceless = model.node(store.name).grace_ms == null;
  return tiles(
    ['Records a second', rate == null ? '–' : rough(rate), [digits(counts.read), ' read in all']],
    ['Lag', digits(model.status.lag), 'offsets, all partitions'],
    counts.watermark
      ? ['Watermark', second(counts.watermark).slice(11), behind < 864e5 ? `UTC, ${span(behind)} ago` : `UTC, on ${counts.watermark.slice(0, 10)}`]
      : ['Watermark', '–', graceless ? 'no grace, so nothing is late' : 'waiting for a source partition'],
    ['Rejected', h('a', { href: link('rejected') }, digits(rejected)), model.hidesUpstream(store.name) ? 'or more: the token hides some upstream' : 'here and upstream'],
  );
}

let typing;

function controls(store, node, params, data) {
  const fields = numericFields(store, node, data?.charted ?? []);
  const search = (e) => {
    clearTimeout(typing);
    typing = setTimeout(() => e.target.isConnected && amend({ prefix: e.target.value || null, ...firstPage }), 200);
  };
  const bound = (name, example) => labelled(name, h('input', { name, value: params[name] ?? '', placeholder: example }));
  const step = store.window ? stepOf(store) : 0;
  const offered = ranges.filter((r) => !step || r === params.range || (millis(r) >= 3 * step && millis(r) <= maxWindows * step));
  const chooseRange = (range) => go({ range: range || null, from: range === 'custom' ? data?.from : null, to: null, ...firstPage });
  return h('div.controls', null,
    params.key == null
      ? labelled('Key', h('input', { id: 'search', type: 'search', value: params.prefix ?? '', placeholder: 'Begins with…', autocomplete: 'off', autocapitalize: 'off', oninput: search }))
      : h('div.control', null, h('span', null, 'Key'),
        h('a.button.chip', { href: changed({ key: null, key_base64: null, ...firstPage }), title: 'Show all keys' }, h('span.name', null, shown(params.key)), '✕')),
    store.window && labelled('Time', select('range',
      [['', step ? 'Last 60 windows' : `Last ${span(usualSpan(store))}`], ...offered.map((r) => [r, `Last ${r}`]), ['custom', 'From … to …']], params.range ?? '', chooseRange)),
    store.window && params.range === 'custom' && form('form.controls', (bounds) => go({ ...bounds, ...firstPage }),
      bound('from', '-6h'), bound('to', '2026-03-01T12:00:00Z'), h('button', null, 'Show')),
    fields.length > 0 && h('div.control.last', null, h('span', null, 'Field'), fieldPicker(fields, chosenField(store, node, data.charted, params))));
}

function fieldPicker(fields, chosen) {
  if (fields.length > 5) return select('field', fields, chosen, (field) => go({ field }));
  return h('div.segments', { role: 'group', 'aria-label': 'Field' }, fields.map((field) =>
    h('button', { 'aria-pressed': String(field === chosen), onclick: () => go({ field }) }, field)));
}

const onlyKey = (row) => changed({ ...keyParams(row), prefix: null, ...firstPage });

function chart(model, store, params, data, width) {
  if (!data.rows?.length) {
    return params.key != null || params.prefix || params.range === 'custom'
      ? empty('No rows match', 'Try another key or time. Keys are matched from their beginning, and case counts.')
      : empty('No rows yet', 'They appear here as records arrive. ', h('a', { href: link('pipeline') }, 'The pipeline'), ' shows how far records get.');
  }
  const field = chosenField(store, model.node(store.name), data.charted, params);
  if (field == null) return h('p.caption', null, 'These rows have no numbers to chart.');
  const rows = data.charted.filter((row) => fieldOf(row, field) instanceof Exact);
  const byKey = Map.groupBy(rows, identity);
  const caption = (drawn) => h('p.caption', null,
    data.sampled ? `The ${counted(drawn, 'largest key')} among ${counted(data.sampled, 'row')} of a larger store. Search to see others.`
      : data.partial ? `Drawn from the ${counted(data.rows.length, 'row')} below, which are not all. Narrow the search to see the rest.`
        : drawn < byKey.size && `The ${drawn} largest of ${counted(byKey.size, 'key')}.`);
  if (!store.window) {
    const top = rows.toSorted((a, b) => compare(fieldOf(b, field), fieldOf(a, field))).slice(0, maxBars);
    return [barChart(top.map((row) => ({ name: row.key, href: onlyKey(row), value: fieldOf(row, field) }))), caption(top.length)];
  }
  const leaders = largest(rows, field);
  const inOrder = leaders.map(identity).sort(); // so that a key keeps its colour when it is overtaken
  const series = leaders.map((leader) => ({
    name: leader.key, href: onlyKey(leader), colour: inOrder.indexOf(identity(leader)),
    points: byKey.get(identity(leader)).map((row) => ({ time: startOf(row), value: fieldOf(row, field), open: model.isOpen(store.name, row) })),
  }));
  return [timeChart({ label: `${field} by window`, series, step: stepOf(store), width }), caption(series.length)];
}

const pages = (params, data) => data.partial && h('div.tools', null,
  h('span.faint', null, `${rowLimit.toLocaleString('en')} at a time`),
  params.after != null && h('a.button', { href: changed(firstPage) }, 'First rows'),
  data.next != null && h('a.button', { href: changed({ after: data.next, page: null }) }, 'Further rows'));

function rowsTable(model, store, data) {
  const node = model.node(store.name);
  const why = (row) => link('why', { name: store.name, ...keyParams(row), window: store.window && row.value.window_start });
  return sortedTable('Rows', [
    keyColumn(node, onlyKey),
    store.window && { ...windowColumn, show: (row) => [windowColumn.show(row), model.isOpen(store.name, row) && badge('plain', 'open')] },
    ...fieldColumns(store, node, data.rows),
    { name: '', show: (row) => h('a.why', { href: why(row) }, 'Why?') },
  ].filter(Boolean), store.window && !data.partial ? data.rows.toSorted((a, b) => startOf(b) - startOf(a)) : data.rows);
}
