// Reading a store of any size with a bounded number of bounded requests.
import { keyParam, storeAddress } from './api.js';
import { h } from './dom.js';
import { iso, millis, moment, shown } from './format.js';
import { Exact, isObject } from './json.js';

export const rowLimit = 2000;
const endOfTime = Date.parse('9999-12-31T23:59:59.999Z');
const maxProbes = 60;
const maxColumns = 60;

export const startOf = (row) => Date.parse(row.value.window_start);
export const identity = (row) => (row.key_base64 ? `b${row.key_base64}` : `t${row.key}`);
export const keyParams = (row) => ({ key: row.key, key_base64: row.key_base64 });
export const fieldOf = (row, name) => (isObject(row.value) ? row.value[name] : name === 'value' ? row.value : undefined);

// stepOf is the time between the starts of a store's windows, or 0 if records decide them.
export function stepOf(store) {
  const [kind, size, , every] = store.window.split(' ');
  return kind === 'tumbling' ? millis(size) : kind === 'hopping' ? millis(every) : 0;
}

// usualSpan is the stretch of time that a chart shows unless told otherwise.
export const usualSpan = (store) => 60 * (stepOf(store) || millis(store.window.split(' ')[1]));

// newestStart returns the start of the last window of a store, or of one key, or null if there is
// none. Rows only come oldest first, and the data may be years old, so it bisects, from known if it can.
export async function newestStart(get, store, key, known) {
  async function firstFrom(from) {
    const { rows } = await get(storeAddress(store.name, 'rows', { key: key && keyParam(key), from: from == null ? null : iso(from), limit: 1 }));
    return rows.length ? startOf(rows[0]) : null;
  }
  let low = known ?? await firstFrom(null);
  let high = Date.now();
  for (let probes = 0; low != null && low < endOfTime && probes < maxProbes; probes++) {
    const next = await firstFrom(low + 1);
    if (next == null) break;
    low = next;
    if (high <= low) high = endOfTime;
    // Halve until a window turns up, or no further one can fit.
    for (; high - low > Math.max(1, stepOf(store)) && probes < maxProbes; probes++) {
      const middle = Math.ceil((low + high) / 2);
      const found = await firstFrom(middle);
      if (found != null) { low = found; break; }
      high = middle;
    }
  }
  return low;
}

// fieldsOf names the fields of rows, without the key's parts and the window's bounds.
export function fieldsOf(store, node, rows) {
  const all = store.fields ?? [...new Set(rows.flatMap((row) => (isObject(row.value) ? Object.keys(row.value) : ['value'])))];
  const hidden = [...node.key_fields, ...(store.window ? ['window_start', 'window_end'] : [])];
  return all.filter((name) => !hidden.includes(name)).slice(0, maxColumns);
}

export const numericFields = (store, node, rows) =>
  fieldsOf(store, node, rows).filter((name) => rows.some((row) => fieldOf(row, name) instanceof Exact));

// windowColumn shows a row's bounds, and the end's date only if it differs.
export const windowColumn = {
  name: 'window (UTC)',
  of: (row) => row.value.window_start,
  show(row) {
    const [start, end] = [moment(row.value.window_start), moment(row.value.window_end)];
    return h('span.time', null, start, h('span.faint', null, ` – ${end.startsWith(start.slice(0, 11)) ? end.slice(11) : end}`));
  },
};

export const fieldColumns = (store, node, rows) =>
  fieldsOf(store, node, rows).map((name) => ({ name, of: (row) => fieldOf(row, name) }));

export const keyColumn = (node, href) => ({
  name: node.key_fields.join(', ') || 'key',
  of: (row) => row.key,
  show: (row) => h('a', { href: href(row) }, shown(row.key)),
});
