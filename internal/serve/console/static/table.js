// Tables. A column is {name, of(row)}, and may have show(row) in place of the plain value.
import { h } from './dom.js';
import { counted, shown } from './format.js';
import { compare, Exact } from './json.js';
import { amend, current } from './route.js';

const pageSize = 25;

// tail is the width, in digits, of a number's point and fraction.
const tail = (v) => (v instanceof Exact && v.text.includes('.') ? v.text.length - v.text.indexOf('.') - 0.5 : 0);

// identify(row) names a row that may move between two refreshes.
export function table(label, columns, rows, identify, head = (column) => [null, column.name]) {
  const laidOut = columns.map((column) => {
    const values = column.of ? rows.map(column.of) : [];
    const numeric = values.some((v) => v instanceof Exact) && values.every((v) => v == null || v instanceof Exact);
    return { ...column, class: numeric && 'right', tail: numeric ? Math.min(4.5, Math.max(...values.map(tail))) : 0 };
  });
  const cell = (column, row) => {
    const style = column.tail > 0 && `--tail: ${Math.max(0, column.tail - tail(column.of(row)))}ch`;
    return h('td', { class: column.class, style, 'data-label': column.name }, column.show ? column.show(row) : shown(column.of(row)));
  };
  return h('div.scroll', { tabindex: 0, role: 'region', 'aria-label': label }, h('table', null,
    h('thead', null, h('tr', null, laidOut.map((column, i) => {
      const [sort, content] = head(column, i);
      return h('th', { scope: 'col', class: column.class, 'aria-sort': sort }, content);
    }))),
    h('tbody', null, rows.map((row) => h('tr', { key: identify?.(row) }, laidOut.map((column) => cell(column, row)))))));
}

// sortedTable shows a page of rows, by the parameters sort (a column's number, negative for descending) and page.
export function sortedTable(label, columns, rows, identify) {
  const { params } = current();
  const sort = Number(params.sort) || 0;
  const of = columns[Math.abs(sort) - 1]?.of;
  const sorted = of ? rows.toSorted((a, b) => Math.sign(sort) * compare(of(a), of(b))) : rows;
  const pages = Math.ceil(rows.length / pageSize);
  // New rows must not push away the one that the keyboard is on.
  const held = document.querySelector('tr:has(:focus-visible)')?.key;
  const heldAt = held && identify ? sorted.findIndex((row) => identify(row) === held) : -1;
  const page = heldAt >= 0 ? Math.floor(heldAt / pageSize) + 1 : Math.max(1, Math.min(pages, parseInt(params.page, 10) || 1));
  const head = (column, i) => [
    Math.abs(sort) === i + 1 && (sort < 0 ? 'descending' : 'ascending'),
    column.of
      ? h('button', { onclick: () => amend({ sort: sort === i + 1 ? null : sort === -i - 1 ? i + 1 : -i - 1, page: null }) }, column.name)
      : column.name,
  ];
  const turn = (text, to) => h('button', { disabled: to < 1 || to > pages, onclick: () => amend({ page: to }) }, text);
  return [
    table(label, columns, sorted.slice((page - 1) * pageSize, page * pageSize), identify, head),
    h('div.pager', null, h('span', null, counted(rows.length, 'row'), pages > 1 && ` · page ${page} of ${pages}`),
      pages > 1 && [turn('Previous', page - 1), turn('Next', page + 1)]),
  ];
}
