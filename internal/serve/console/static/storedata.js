// What the view of a store reads.
import { keyParam, storeAddress } from './api.js';
import { colours } from './chart.js';
import { iso, total } from './format.js';
import { Exact } from './json.js';
import { prefixes } from './keys.js';
import { instant, isSession, rangeOf } from './range.js';
import { amend } from './route.js';
import { fieldOf, identity, newestRow, numericFields, rowLimit, sizeOf, stepOf } from './rows.js';
import { earlierSessions } from './sessions.js';

export const maxWindows = 1500; // of one key in a chart
export const firstPage = { after: null, page: null, restarted: null };

export function chosenField(store, node, rows, params) {
  const fields = numericFields(store, node, rows);
  return fields.includes(params.field) ? params.field : fields[0];
}

// largest returns a row for each of the keys whose values are greatest in size.
export function largest(rows, field) {
  const sizes = [...Map.groupBy(rows, identity).values()].map((own) =>
    [total(own, (row) => (fieldOf(row, field) instanceof Exact ? Math.abs(fieldOf(row, field)) : 0)), own[0]]);
  return sizes.sort(([a], [b]) => b - a).slice(0, colours).map(([, row]) => row);
}

// keyFilter reads a search in the first way that some key matches.
async function keyFilter(get, store, node, params, previous) {
  if (params.key != null) return { key: keyParam(params) };
  if (!params.prefix) return {};
  if (previous?.rows.length) return previous.filter;
  const meanings = prefixes(node, params.prefix);
  for (const prefix of meanings) {
    const { rows } = await get(storeAddress(store.name, 'rows', { prefix, limit: 1 }));
    if (rows.length) return { prefix };
  }
  return { prefix: meanings[0] };
}

// readPage starts again if the store was rebuilt, or replaced, since the cursor was given.
async function readPage(get, url, after) {
  try {
    return await get(url);
  } catch (error) {
    if (after != null && [400, 410].includes(error.status)) amend({ ...firstPage, restarted: true });
    throw error;
  }
}

export async function load({ model, params, get, previous }) {
  const store = model.store(params.name);
  if (!store) return null;
  const node = model.node(store.name);
  const filter = await keyFilter(get, store, node, params, previous);
  const range = store.window ? await rangeOf(get, store, params, previous?.range) : { bounds: {} };
  const url = storeAddress(store.name, 'rows', { ...filter, ...range.bounds, limit: rowLimit, after: params.after });
  const { rows, next } = await readPage(get, url, params.after);
  const data = { url, filter, range, rows, next, partial: next != null || params.after != null };
  if (!store.window) return data;

  if (isSession(store) && range.bounds.from != null && params.after == null) {
    const from = instant(range.bounds.from);
    // A session that the next record could extend is open, even if it has none within the range.
    const active = Math.min(from, (range.ends ?? Date.now()) - sizeOf(store));
    data.earlier = await earlierSessions(get, store, filter, from, active, previous?.earlier);
    data.rows = [...data.earlier ?? [], ...rows];
  }
  if (!data.rows.length) {
    data.lastSeen = await newestRow(get, store, filter, previous?.lastSeen);
  } else if (store.rollup && filter.key != null) {
    // A page can't follow a redirect to another instance.
    data.totalURL = storeAddress(store.name, 'key', { ...filter, ...range.bounds, rollup: 'all', route: 'proxy' });
    [data.total] = (await get(data.totalURL)).rows;
  }
  return data.partial ? { ...data, ...await sample(get, store, node, params, data) } : data;
}

// sample charts a range that has too many rows to read, by the keys that lead its last windows.
async function sample(get, store, node, params, { filter, range: { bounds, until }, rows }) {
  const step = stepOf(store);
  if (!step || until == null || until - Date.parse(bounds.from) > maxWindows * step) return {};
  const { rows: last } = await get(storeAddress(store.name, 'rows', { ...filter, from: iso(until - step), limit: rowLimit }));
  const leaders = largest(last.length ? last : rows, chosenField(store, node, rows, params));
  if (!leaders.length) return {};
  const chart = await get(storeAddress(store.name, 'rows', { key: leaders.map(keyParam), ...bounds, limit: colours * (maxWindows + 2) }));
  return { charted: chart.rows, sampled: last.length || rows.length };
}
