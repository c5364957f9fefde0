// Numbers, times and sizes as people read them. Times are in UTC, as the API's are.
import { h } from './dom.js';
import { Exact, stringify } from './json.js';

// digits shows every digit. Thousands are set apart by space alone, so a copy is still a number.
export function digits(n) {
  const [, whole, rest] = String(n).match(/^(-?\d*)(.*)$/s);
  const groups = whole.length > 4 ? whole.split(/(?<=\d)(?=(?:\d{3})+$)/) : [whole];
  return h('span.number', null, groups.map((group) => h('span', null, group)), rest);
}

// briefly is digits, with a long fraction visibly cut short.
export function briefly(n) {
  const brief = String(n).replace(/^(-?\d+\.0*\d{4})\d{3,}$/, '$1…');
  return h('span', { title: brief !== String(n) && String(n) }, digits(brief));
}

const longText = 160;

// shown is any value of a record. A long one is folded.
export function shown(v) {
  if (v instanceof Exact) return digits(v);
  if (v == null || v === '') return h('span.faint', null, v === '' ? '(empty)' : v === null ? 'null' : '');
  const text = typeof v === 'string' ? v : stringify(v);
  if (text.length <= longText) return h('bdi.text', null, text);
  return h('details.text', null, h('summary', null, `${text.slice(0, 60)}…`), text);
}

// clipped is a text that fits in a link or a legend. A fold there would take the click.
export const clipped = (text) => (text.length <= longText ? shown(text) : h('span', { title: text }, shown(`${text.slice(0, 60)}…`)));

export const rough = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 }).format;
export const counted = (n, noun) => `${(+n).toLocaleString('en')} ${noun}${+n === 1 ? '' : 's'}`;
export const iso = (ms) => new Date(ms).toISOString().replace('.000Z', 'Z');
export const moment = (time) => iso(new Date(time).getTime()).replace('T', ' ').replace('Z', '');
export const second = (time) => moment(time).slice(0, 19);

const units = { y: 365 * 864e5, mo: 30 * 864e5, w: 7 * 864e5, d: 864e5, h: 36e5, m: 6e4, s: 1e3, ms: 1 };

// millis reads a duration such as 1h30m. Months and years are approximate.
export const millis = (text) =>
  [...text.matchAll(/(\d+)(ms|mo|[ywdhms])/g)].reduce((sum, [, n, unit]) => sum + n * units[unit], 0);

// span is a duration in its two largest units.
export function span(ms) {
  const names = ['d', 'h', 'm', 's'];
  const at = names.findIndex((name) => ms >= units[name]);
  if (at < 0) return ms > 0 ? `${Math.round(ms)}ms` : '0s';
  const [large, small] = names.slice(at);
  const rest = small ? Math.floor((ms % units[large]) / units[small]) : 0;
  return `${Math.floor(ms / units[large])}${large}${rest ? ` ${rest}${small}` : ''}`;
}

export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${+(n / 1024 ** power).toFixed(1)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
}

export const host = (url) => url.replace(/^https?:\/\//, '');
export const total = (items, of) => items.reduce((sum, item) => sum + Number(of(item) ?? 0), 0);
