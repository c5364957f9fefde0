// A store: its chart and its rows.
import { progress } from './backfill.js';
import { barChart, timeChart } from './chart.js';
import { h } from './dom.js';
import { clipped, counted, digits, millis, moment, rough, second, shown, span, total } from './format.js';
import { compare, Exact } from './json.js';
import { badge, card, command, empty, form, heading, labelled, loading, notice, select, tiles } from './parts.js';
import { isSession, usualSpan } from './range.js';
import { amend, changed, go, link } from './route.js';
import {
  endOf, fieldColumns, fieldOf, identity, keyColumn, keyParams, numericFields, rowIdentity, rowLimit, startOf, stepOf, windowColumn,
} from './rows.js';
import { chosenField, firstPage, largest, maxWindows } from './storedata.js';
import { sortedTable, table } from './table.js';

export { load } from './storedata.js';

const maxBars = 12;
const ranges = ['1m', '5m', '15m', '1h', '6h', '1d', '7d', '30d', '1y'];
// These say which records a store counts, and into which rows.
const headingSteps = ['from', 'topic', 'join', 'dedupe', 'where', 'group by', 'window', 'having', 'rank', 'retain'];

export const title = ({ model, params }) => model.store(params.name)?.name;
export const local = ['sort', 'page'];
export const basis = ({ model, params }) => model.definition(params.name);

export function render({ model, params, data, error, width }) {
  const store = model.store(params.name);
  if (!store && params.name != null) {
    return empty('There is no such store', shown(params.name), ' is not among those that you may read. If it was renamed, the menu has its new name.');
  }
  if (!store) return empty('There are no stores', 'Only tables can be queried. ', h('a', { href: link('pipeline') }, 'See the pipeline'), '.');
  const node = model.node(store.name);
  const about = node.steps.filter((s) => headingSteps.includes(s.step)).map((s) => `${s.step} ${s.text}`);
  const backfill = model.backfill(store.name);
  const completeSince = model.counts(store.name).complete_since;
  const awaited = error?.backfill ? empty('This store is being backfilled', 'Its rows appear here once they are complete.') : loading();
  return [
    heading(store.name, about.join(' · ') || store.window,
      h('a.button', { href: link('why', { name: store.name, ...keyParams(params) }) }, 'Why this number?')),
    summary(model, store),
    h('section.card.plot', null,
      backfill?.rebuild && notice('warn', 'This store is being rebuilt. Until that is done you see its old rows, which are kept up to date.', progress(backfill)),
      completeSince && notice('plain', `This store was backfilled, and is complete only since ${second(completeSince)} UTC.`),
      controls(store, node, params, data),
      data ? [rangeNotes(store, params, data), chart(model, store, params, data, width)] : awaited),
    data?.total && card('Total', h('span.faint', null, 'This key, over the whole range'),
      table('Total', [windowColumn, ...fieldColumns(store, node, [data.total])], [data.total]), command(data.totalURL)),
    data && card('Rows', pages(params, data), data.rows.length > 0 && rowsTable(model, store, data), command(data.url)),
  ];
}

function summary(model, store) {
  const counts = model.counts(store.name);
  const rate = model.rate(store.name, 'read');
  const rejected = total(model.upstream(store.name), (n) => model.counts(n.name).rejected);
  const behind = Date.now() - Date.parse(counts.watermark);
  const graceless = model.node(store.name).grace_ms == null;
  return tiles(
    ['Records per second', rate == null ? '–' : rough(rate), [digits(counts.read), ' read in all']],
    ['Pipeline lag', digits(model.status.lag), 'records to process'],
    counts.watermark
      ? ['Watermark', second(counts.watermark).slice(11), behind < 864e5 ? `UTC, ${span(behind)} ago` : `UTC, on ${counts.watermark.slice(0, 10)}`]
      : ['Watermark', '–', graceless ? 'no grace period, so nothing is late' : 'waiting for a source partition'],
    ['Rejected', h('a', { href: link('rejected') }, digits(rejected)), model.hidesUpstream(store.name) ? 'or more: the token hides some upstream' : 'here and upstream'],
  );
}

let typing;

function controls(store, node, params, data) {
  const charted = data?.charted ?? data?.rows ?? [];
  const fields = numericFields(store, node, charted);
  const search = (e) => {
    clearTimeout(typing);
    typing = setTimeout(() => e.target.isConnected && amend({ prefix: e.target.value || null, ...firstPage }), 200);
  };
  const placeholder = node.key_fields.length > 1 ? node.key_fields.join(', ') : 'Begins with…';
  const bound = (name, example) => labelled(name, h('input', { name, value: params[name] ?? '', placeholder: example }));
  const step = stepOf(store);
  const offered = ranges.filter((r) => !step || r === params.range || (millis(r) >= 3 * step && millis(r) <= maxWindows * step));
  const shownFrom = data?.range.until == null ? null : moment(data.range.bounds.from);
  const chooseRange = (range) => go({ range: range || null, from: range === 'custom' ? shownFrom : null, to: null, ...firstPage });
  return h('div.controls', null,
    params.key == null
      ? labelled('Key', h('input', { id: 'search', type: 'search', value: params.prefix ?? '', placeholder, autocomplete: 'off', autocapitalize: 'off', oninput: search }))
      : h('div.control', { key: 'Key' }, h('span', null, 'Key'),
        h('a.button.chip', { href: changed({ key: null, key_base64: null, ...firstPage }), title: 'Show all keys' }, h('span.name', null, clipped(params.key)), '✕')),
    store.window && labelled('Time', select('range',
      [['', step ? 'Last 60 windows' : `Last ${span(usualSpan(store))}`], ...offered.map((r) => [r, `Last ${r}`]), ['custom', 'From … to …']], params.range ?? '', chooseRange)),
    store.window && params.range === 'custom' && form('form.controls', (bounds) => go({ ...bounds, ...firstPage }),
      bound('from', '-6h'), bound('to', '2026-03-01 12:00'), h('button', null, 'Show')),
    fields.length > 0 && h('div.control.last', null, h('span', null, 'Field'), fieldPicker(fields, chosenField(store, node, charted, params))));
}

function fieldPicker(fields, chosen) {
  if (fields.length > 5) return select('field', fields, chosen, (field) => go({ field }));
  return h('div.segments', { role: 'group', 'aria-label': 'Field' }, fields.map((field) =>
    h('button', { key: field, 'aria-pressed': String(field === chosen), onclick: () => go({ field }) }, field)));
}

// rangeNotes says where the rows are not those that the controls suggest.
function rangeNotes(store, params, { range: { ends }, earlier }) {
  const silence = Date.now() - ends;
  return [
    silence > Math.max(stepOf(store), 60_000) && notice('plain', `This store has nothing newer than ${second(ends)} UTC, ${span(silence)} ago. The range ends there, not now.`),
    earlier === null && notice('warn', 'Sessions that began before this range are not shown, as there are too many to search. Open a key to see all of its own.'),
    params.restarted && notice('warn', 'The store has changed since you began to page through it, so these are its first rows again.'),
  ];
}

const onlyKey = (row) => changed({ ...keyParams(row), prefix: null, ...firstPage });

function noRows(store, params, { lastSeen: row }) {
  if (row) {
    const around = { ...keyParams(row), prefix: null, range: 'custom', from: moment(startOf(row) - usualSpan(store)), to: null, ...firstPage };
    const ago = Date.now() - endOf(row);
    return empty('No rows in this range', clipped(row.key), ` was last seen ${ago > 0 ? `${span(ago)} ago, ` : ''}in the window `, windowColumn.show(row), ' UTC. ',
      h('a', { href: changed(around) }, 'Show its last rows'));
  }
  return params.key != null || params.prefix
    ? empty('No rows match', 'Try another key. Keys are matched from their beginning, and are case-sensitive.')
    : empty('No rows yet', 'They appear here as records arrive. ', h('a', { href: link('pipeline') }, 'The pipeline'), ' shows how far records get.');
}

function chart(model, store, params, data, width) {
  if (!data.rows.length) return noRows(store, params, data);
  const charted = data.charted ?? data.rows;
  const field = chosenField(store, model.node(store.name), charted, params);
  if (field == null) return h('p.caption', null, 'These rows have no numbers to chart.');
  const rows = charted.filter((row) => fieldOf(row, field) instanceof Exact);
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
    points: byKey.get(identity(leader)).map((row) => ({
      time: startOf(row), until: isSession(store) ? endOf(row) : startOf(row), value: fieldOf(row, field), open: model.isOpen(store.name, row),
    })),
  }));
  const until = data.partial && !data.sampled ? null : data.range.until;
  return [timeChart({ label: `${field} by window`, series, step: stepOf(store), until, width }), caption(series.length)];
}

const pages = (params, data) => data.partial && h('div.tools', null,
  h('span.faint', null, `${rowLimit.toLocaleString('en')} at a time`),
  params.after != null && h('a.button', { key: 'first', href: changed(firstPage) }, 'First rows'),
  data.next != null && h('a.button', { key: 'next', href: changed({ ...firstPage, after: data.next }) }, 'More rows'));

function rowsTable(model, store, data) {
  const node = model.node(store.name);
  const why = (row) => link('why', { name: store.name, ...keyParams(row), window: store.window && row.value.window_start });
  return sortedTable('Rows', [
    keyColumn(node, onlyKey),
    store.window && { ...windowColumn, show: (row) => [windowColumn.show(row), model.isOpen(store.name, row) && badge('plain', 'open')] },
    ...fieldColumns(store, node, data.rows),
    { name: '', show: (row) => h('a.why', { href: why(row) }, 'Why?') },
  ].filter(Boolean), store.window && !data.partial ? data.rows.toSorted((a, b) => startOf(b) - startOf(a)) : data.rows, rowIdentity);
}
