// The API picks windows by their start, and a session may have begun at any time. Only SQL finds
// sessions by their end, and it reads the whole store for that, so a large one is spared.
import { address, storeAddress } from './api.js';
import { iso } from './format.js';
import { parse } from './json.js';
import { endOf, newestRow, rowLimit, sqlName } from './rows.js';

const maxSearched = 200_000;

const searchable = async (get, store) => (await get(storeAddress(store.name, 'count'))).count <= maxSearched;

const select = (get, query, ...params) => get(address('sql', { long_numbers: 'text' }), { body: JSON.stringify({ query, params }) });

// lastActivity returns the time of the last record of any session, or null if the store is too large.
export async function lastActivity(get, store) {
  if (!await searchable(get, store)) return null;
  const { rows: [[end]] } = await select(get, `SELECT max(window_end) FROM ${sqlName(store)}`);
  return end && Date.parse(end);
}

// earlierSessions returns those that began before `from` and lasted until `active`, or null if the store is too large.
export async function earlierSessions(get, store, filter, from, active, previous) {
  if (filter.key != null) {
    // A key's sessions don't overlap, so only its last can reach that far.
    const row = await newestRow(get, store, { ...filter, to: iso(from - 1) }, previous?.[0]);
    return row && endOf(row) >= active ? [row] : [];
  }
  if (!await searchable(get, store)) return null;
  const { rows } = await select(get,
    `SELECT * FROM ${sqlName(store)} WHERE window_start < ? AND window_end >= ? AND instr(key, ?) = 1 LIMIT ${rowLimit + 1}`,
    iso(from), iso(active), filter.prefix ?? '');
  const valueOf = (cells) => (store.fields ? Object.fromEntries(store.fields.map((name, i) => [name, cells[i]])) : parse(cells.at(-1)));
  return rows.length > rowLimit ? null : rows.map(([key, ...cells]) => ({ key, value: valueOf(cells) }));
}
