// All that a view shows follows from the hash, such as #/store?name=revenue&field=orders.

export function current() {
  const [, view, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/s);
  return { view: view || 'store', params: Object.fromEntries(new URLSearchParams(query)) };
}

export function link(view, params = {}) {
  const query = new URLSearchParams(Object.entries(params).filter(([, v]) => v != null)).toString();
  return `#/${view}${query && `?${query}`}`;
}

// changed links to this view with other parameters. Null removes one.
export function changed(params) {
  const now = current();
  return link(now.view, { ...now.params, ...params });
}

export const go = (params) => location.assign(changed(params));

// amend is go without an entry in the history, for changes that come with each keystroke.
// It takes effect at once: the browser's own event may come after the next keystroke, and undo it.
export function amend(params) {
  location.replace(changed(params));
  dispatchEvent(new Event('hashchange'));
}
