// The time range of a windowed store. "Last 15m" ends where the whole store does, so that old
// data has a chart, and a key that has gone quiet beside others doesn't.
import { iso, millis } from './format.js';
import { endOf, newestRow, sizeOf, startOf, stepOf } from './rows.js';
import { lastActivity } from './sessions.js';

export const isSession = (store) => store.window.startsWith('session');

// usualSpan is the stretch of time that a chart shows unless told otherwise.
export const usualSpan = (store) => 60 * (stepOf(store) || sizeOf(store));

// bound spells a typed time as the API takes it. One without a zone is UTC, as on the page.
// A bare date is the whole day, so as an end it is that day's last instant.
function bound(text, timeOfDay) {
  const typed = (text ?? '').trim();
  const [, date, time = timeOfDay, zone = 'Z'] = typed.match(/^(\d{4}-\d\d-\d\d)(?:[T\s]+(\d\d?:\d\d(?::[\d.]+)?))?\s*(?:Z|UTC|([+-]\d\d:\d\d))?$/i) ?? [];
  return date ? `${date}T${time.replace(/^\d:/, '0$&').replace(/^\d\d:\d\d$/, '$&:00')}${zone}` : typed || null;
}

// instant reads a time that the API has accepted.
export function instant(text) {
  if (/^-?\d+$/.test(text)) return Number(text);
  if (/^(now|[+-])/.test(text)) return Date.now() + (text[0] === '-' ? -1 : 1) * millis(text);
  return Date.parse(text);
}

// rangeOf returns `bounds` for the API. Unless they were typed, it also returns the store's `newest`
// row, the time that the range runs `until`, and the time at which the store's data `ends`.
export async function rangeOf(get, store, params, previous) {
  if (params.range === 'custom') return { bounds: { from: bound(params.from, '00:00'), to: bound(params.to, '23:59:59.999') } };
  const newest = await newestRow(get, store, {}, previous?.newest);
  if (!newest) return { bounds: {} };
  const active = isSession(store) ? await lastActivity(get, store) : null;
  const until = active ?? startOf(newest);
  const length = Math.max(0, (millis(params.range ?? '') || usualSpan(store)) - stepOf(store)); // The newest window counts too.
  // A record from the future must not push the present out of the range.
  const from = Math.max(Math.min(until, Date.now()) - length, Date.parse('0000-01-01T00:00:00Z'));
  // A record after the next hop would have begun another window.
  const ends = store.window.startsWith('hopping') ? until + stepOf(store) : active ?? endOf(newest);
  return { bounds: { from: iso(from) }, newest, until, ends };
}
