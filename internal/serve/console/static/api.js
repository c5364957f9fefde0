// Requests to the instance that served the page, and the same as curl commands.
import { parse } from './json.js';

const base = new URL('..', import.meta.url).href;

// remembered is a setting in one of the browser's storages, or only in memory where they are forbidden.
export function remembered(storage, name) {
  const key = `edge ${name} ${base}`;
  const attempt = (use) => { try { return use(window[storage]); } catch { return null; } };
  let value = attempt((s) => s.getItem(key)) ?? '';
  return {
    get: () => value,
    set(next) {
      value = next;
      attempt((s) => (next ? s.setItem(key, next) : s.removeItem(key)));
    },
  };
}

export const token = remembered('sessionStorage', 'token');

// Problem is a failed request. Its status is 0 if there was no answer.
export class Problem extends Error {
  constructor(status, detail, backfill) {
    super(detail);
    Object.assign(this, { status, backfill });
    // passing says that the same request may succeed later.
    this.passing = [0, 502, 503, 504].includes(status);
  }
}

const encode = (v) => (v instanceof Uint8Array
  ? Array.from(v, (byte) => `%${byte.toString(16).padStart(2, '0')}`).join('')
  : encodeURIComponent(v).replaceAll('%3A', ':'));

// address leaves out null parameters, and repeats those that are lists.
export function address(path, params = {}) {
  const pairs = Object.entries(params).flatMap(([name, v]) => [v ?? []].flat().map((one) => `${name}=${encode(one)}`));
  return base + path + (pairs.length ? `?${pairs.join('&')}` : '');
}

export const storeAddress = (store, route, params) => address(`stores/${encodeURIComponent(store)}/${route}`, params);

// keyParam is a row's key as a request needs it. JSON can't hold one that isn't UTF-8.
export const keyParam = (row) =>
  (row.key_base64 ? Uint8Array.from(atob(row.key_base64), (c) => c.charCodeAt(0)) : row.key);

// ask gets url, or posts body to it.
export async function ask(url, { signal, body, onHeaders, patience = 30_000 }) {
  let response, text;
  try {
    response = await fetch(url, {
      method: body == null ? 'GET' : 'POST', body, cache: 'no-store',
      headers: token.get() ? { Authorization: `Bearer ${token.get()}` } : {},
      signal: AbortSignal.any([signal, AbortSignal.timeout(patience)]),
    });
    text = await response.text();
  } catch {
    throw new Problem(0, `${base} is not responding. Check that edge is running, and that the network reaches it.`);
  }
  let answer;
  try {
    answer = parse(text);
  } catch {
    throw new Problem(response.status, `The response (status ${response.status}) is not from edge. Check the proxy in front of it.`);
  }
  if (!response.ok) throw new Problem(response.status, answer?.detail ?? `The response has the status ${response.status}.`, answer?.backfill);
  onHeaders?.(response.headers);
  return answer;
}

// snapshotOf is when the state behind an answer of `edge serve` was stored: one time, or OLDEST/NEWEST.
export const snapshotOf = (headers) => headers.get('Edge-Cut') ?? headers.get('Edge-Snapshots');

const quote = (word) => `'${word.replaceAll("'", "'\\''")}'`;

// curl is the request for a POSIX shell. It names the token, and never holds it.
export function curl(url, body) {
  return [
    'curl', url.includes('[') && '-g', token.get() && '-H "Authorization: Bearer $EDGE_TOKEN"', quote(url),
    body != null && `--data-raw ${quote(body)}`,
  ].filter(Boolean).join(' ');
}
