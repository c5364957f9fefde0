// The pieces that views share.
import { curl } from './api.js';
import { h, redraw } from './dom.js';

export const heading = (title, about, ...more) =>
  h('header.heading', null, h('div', null, h('h1', null, title), h('p', null, about)), more);

export const card = (title, tools, ...body) =>
  h('section.card', { key: title }, h('header', null, h('h2', null, title), tools), body);

export const tiles = (...items) => h('dl.tiles', null, items.filter(Boolean).map(([label, value, note]) =>
  h('div', null, h('dt', null, label), h('dd', null, value), h('dd.note', null, note))));

export const facts = (items) => h('dl.facts', null, items.filter(Boolean).map(([label, ...value]) =>
  [h('dt', null, label), h('dd', null, value)]));

// A tone is good, warn, bad or plain.
export const badge = (tone, text) => h(`span.badge.${tone}`, null, text);
export const notice = (tone, ...text) => h(`p.notice.${tone}`, { role: tone === 'bad' ? 'alert' : null }, text);
export const empty = (title, ...advice) => h('div.empty', null, h('strong', null, title), h('p', null, advice));
export const loading = () => h('div.loading', { role: 'status' }, 'Loading…');
export const labelled = (label, control) => h('label.control', { key: label }, h('span', null, label), control);

// select offers texts, or pairs of a value and its label.
export function select(id, options, chosen, choose) {
  return h('select', { id, onchange: (e) => choose(e.target.value) }, options.map((option) => {
    const [value, label = value] = [option].flat();
    return h('option', { key: value, value, selected: value === chosen }, label);
  }));
}

export const form = (name, submit, ...children) => h(name, {
  onsubmit(e) {
    e.preventDefault();
    submit(Object.fromEntries(new FormData(e.target)));
  },
}, children);

let copied = null;

// command shows a request as curl, with a button that copies it.
export function command(url, body) {
  const text = curl(url, body);
  async function copy(e) {
    getSelection().selectAllChildren(e.target.previousSibling);
    // Only HTTPS and localhost have the clipboard API.
    const done = await navigator.clipboard?.writeText(text).then(() => true, () => false) || document.execCommand('copy');
    copied = done ? text : null;
    redraw();
    setTimeout(() => { copied = null; redraw(); }, 1500);
  }
  return h('div.command', null, h('code', null, text),
    h('button', { type: 'button', onclick: copy, 'aria-live': 'polite' }, copied === text ? 'Copied' : 'Copy'));
}
