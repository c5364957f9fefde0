// Reading a store of any size with a bounded number of bounded requests.
import { storeAddress } from './api.js';
import { h } from './dom.js';
import { clipped, iso, millis, moment } from './format.js';
import { Exact, isObject } from './json.js';

export const rowLimit = 2000;
const endOfTime = Date.parse('9999-12-31T23:59:59.999Z');
const maxProbes = 60;
const maxColumns = 60;

export const startOf = (row) => Date.parse(row.value.window_start);
export const endOf = (row) => Date.parse(row.value.window_end);
export const identity = (row) => (row.key_base64 ? `b${row.key_base64}` : `t${row.key}`);
export const rowIdentity = (row) => `${row.value?.window_start} ${identity(row)}`;
export const keyParams = (row) => ({ key: row.key, key_base64: row.key_base64 });
export const fieldOf = (row, name) => (isObject(row.value) ? row.value[name] : name === 'value' ? row.value : undefined);

export const sqlName = (store) => `"${store.name.replaceAll('"', '""')}"`;

// sizeOf is the length of a store's windows, or the gap between its sessions.
export const sizeOf = (store) => millis(store.window.split(' ')[1]);

// stepOf is the time between the starts of a store's windows, or 0 if it has none or records decide them.
export function stepOf(store) {
  const [kind, size, , every] = store.window?.split(' ') ?? [];
  return kind === 'tumbling' ? millis(size) : kind === 'hopping' ? millis(every) : 0;
}

// newestRow returns a row of the last window that a filter picks, if there is one. Rows only come
// oldest first, and the data may be years old, so it bisects: from the known row, unless that has gone.
export async function newestRow(get, store, filter, known) {
  async function firstFrom(from) {
    const { rows } = await get(storeAddress(store.name, 'rows', { ...filter, from: from == null ? null : iso(from), limit: 1 }));
    return rows[0];
  }
  let row = (known && await firstFrom(startOf(known))) ?? await firstFrom(null);
  let high = Date.now();
  for (let probes = 0; row && startOf(row) < endOfTime && probes < maxProbes; probes++) {
    const next = await firstFrom(startOf(row) + 1);
    if (!next) break;
    row = next;
    if (high <= startOf(row)) high = endOfTime;
    // Halve until a window turns up, or no further one can fit.
    for (; high - startOf(row) > Math.max(1, stepOf(store)) && probes < maxProbes; probes++) {
      const middle = Math.ceil((startOf(row) + high) / 2);
      const found = await firstFrom(middle);
      if (found) { row = found; break; }
      high = middle;
    }
  }
  return row;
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
  show: (row) => h('a', { href: href(row) }, clipped(row.key)),
});
