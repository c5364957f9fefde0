// Charts in SVG. Positions are floats; values are written from their own digits.
import { h, redraw, svg } from './dom.js';
import { briefly, clipped, iso, moment } from './format.js';

export const colours = 8;
const readoutWidth = 260;
const characterWidth = 7.5; // at most, on an axis
const timeSteps = [1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200, 86400].map((s) => s * 1000);

let pointed = null; // the time under the pointer, or chosen with the arrow keys
let stressed = null; // the name of the series under the pointer

function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].find((m) => m * power >= least) * power;
}

const multiples = (step, from, to) => {
  const first = Math.ceil(from / step - 1e-9);
  return Array.from({ length: Math.floor(to / step + 1e-9) - first + 1 }, (_, i) => (first + i) * step || 0);
};

// plottable keeps an absurd number from making the geometry infinite.
const plottable = (v) => Math.max(-1e300, Math.min(1e300, +v));

function valueAxis(points) {
  const [least, most] = points.reduce(([lo, hi], p) => [Math.min(lo, plottable(p.value)), Math.max(hi, plottable(p.value))], [0, 0]);
  const step = roundStep(Math.max(1e-300, (most - least || 1) / 5));
  const [low, high] = [Math.floor(least / step) * step, Math.ceil(most / step) * step || (least < 0 ? 0 : 1)];
  const notation = high - low >= 1e15 || step < 1e-4 ? 'scientific' : 'compact';
  const { format } = new Intl.NumberFormat('en', { notation, maximumSignificantDigits: 3 });
  return { low, high, ticks: multiples(step, low, high), label: (v) => (v ? format(v) : '0') };
}

function timeTicks(from, to, count) {
  const least = (to - from) / count;
  const step = timeSteps.find((s) => s >= least) ?? roundStep(least / 864e5) * 864e5;
  return multiples(step, from, to).map((t) => [t, t % 864e5 === 0 ? iso(t).slice(0, 10) : iso(t).slice(11, step < 6e4 ? 19 : 16)]);
}

// timeChart draws series of {name, href, colour, points: [{time, until, value, open}]}, where only a
// session lasts until later than its time. Points one step apart are joined: a window that doesn't
// exist is a gap, and not a zero. The axis runs on to `until`, so a line that has stopped ends short of it.
export function timeChart({ label, series, step, until, width: available }) {
  const beside = available > 720;
  const [width, height] = [available - (beside ? readoutWidth : 0), beside ? 300 : 220];
  const points = series.flatMap((s) => s.points);
  const times = [...new Set(points.flatMap((p) => [p.time, p.until]))].sort((a, b) => a - b);
  const end = Math.max(times.at(-1), until ?? -Infinity);
  const margin = end > times[0] ? 0 : step || 6e4;
  const [from, to] = [times[0] - margin, end + margin];
  const axis = valueAxis(points);
  const labelWidth = Math.max(5, ...axis.ticks.map((v) => axis.label(v).length)) * characterWidth;
  const [left, right, top, bottom] = [labelWidth + 10, width - 12, 20, height - 26];
  const x = (t) => +(left + ((t - from) / (to - from)) * (right - left)).toFixed(1);
  const y = (v) => +(bottom - ((plottable(v) - axis.low) / (axis.high - axis.low)) * (bottom - top)).toFixed(1);
  const at = times.includes(pointed) ? pointed : times.at(-1);
  const pointAt = (s) => s.points.find((p) => p.time <= at && at <= p.until);
  const joined = (a, b) => a && b && b.time - a.time <= step * 1.5;
  const firstOpen = points.reduce((first, p) => (p.open ? Math.min(first, p.time) : first), Infinity);
  const openFrom = firstOpen < Infinity && Math.max(left, x(firstOpen - step / 2));

  function line(s) {
    const path = { closed: '', open: '', dots: '' };
    s.points.forEach((p, i) => {
      const before = s.points[i - 1];
      const here = `${x(p.time)} ${y(p.value)}`;
      if (joined(before, p)) path[p.open ? 'open' : 'closed'] += `M${x(before.time)} ${y(before.value)}L${here}`;
      else if (!joined(p, s.points[i + 1])) path.dots += `M${here}H${x(p.until)}`;
    });
    const marked = pointAt(s);
    return svg('g', { class: `series c${s.colour}${stressed != null && stressed !== s.name ? ' dim' : ''}` },
      Object.entries(path).map(([kind, d]) => d && svg('path', { class: kind, d })),
      marked && svg('circle', { cx: x(at), cy: y(marked.value), r: 3.5 }));
  }
  function point(time) {
    if (time === pointed) return;
    pointed = time;
    redraw();
  }
  function follow(e) {
    const box = e.currentTarget.getBoundingClientRect();
    const away = (t) => Math.abs(x(t) - ((e.clientX - box.left) * width) / box.width);
    point(times.reduce((best, t) => (away(t) < away(best) ? t : best)));
  }
  function onkeydown(e) {
    const i = times.indexOf(at);
    const next = times[{ ArrowLeft: i - 1, ArrowRight: i + 1, Home: 0, End: times.length - 1 }[e.key]];
    if (next == null) return;
    e.preventDefault();
    point(next);
  }
  const stress = (name) => () => { stressed = name; redraw(); };

  return h('div.chart', { class: beside && 'beside' },
    svg('svg', {
      viewBox: `0 0 ${width} ${height}`, role: 'img', tabindex: 0, 'aria-label': `${label}. The arrow keys choose a window.`,
      onpointermove: follow, onpointerdown: follow, onkeydown, onblur: () => point(null),
      onpointerleave: (e) => e.pointerType === 'mouse' && point(null),
    },
    openFrom && [svg('rect', { class: 'band', x: openFrom, y: top, width: width - openFrom, height: bottom - top }),
      svg('text', { x: width, y: top - 7, 'text-anchor': 'end' }, 'still open')],
    axis.ticks.map((v) => [svg('path', { class: v ? 'grid' : 'zero', d: `M${left} ${y(v)}H${width}` }),
      svg('text', { x: left - 8, y: y(v) + 4, 'text-anchor': 'end' }, axis.label(v))]),
    timeTicks(from, to, width / 90).map(([t, text]) =>
      svg('text', { x: Math.min(x(t), width - (text.length * characterWidth) / 2), y: height - 6, 'text-anchor': 'middle' }, text)),
    svg('path', { class: 'cursor', d: at === pointed ? `M${x(at)} ${top}V${bottom}` : 'M0 0' }),
    series.map(line)),
    h('div.readout', { 'aria-live': pointed == null ? 'off' : 'polite' },
      h('p', null, `${moment(at)} UTC`),
      series.map((s) => {
        const p = pointAt(s);
        return h(`a.c${s.colour}`, { key: s.name, href: s.href, title: s.name, onpointerenter: stress(s.name), onpointerleave: stress(null), onclick: stress(null) },
          h('i'), h('span.name', null, clipped(s.name)), p ? briefly(p.value) : h('span.faint', null, '–'));
      })));
}

// barChart draws items of {name, href, value}.
export function barChart(items) {
  const values = items.map((item) => plottable(item.value));
  const low = Math.min(0, ...values);
  const percent = (v) => `${(100 * v) / (Math.max(0, ...values) - low || 1)}%`;
  return h('div.bars', null, items.map((item, i) => h(item.href ? 'a' : 'div', { key: item.name, href: item.href, title: item.name },
    h('span.name', null, clipped(item.name)),
    svg('svg', { 'aria-hidden': 'true' },
      svg('rect', { x: percent(Math.min(0, values[i]) - low), width: percent(Math.abs(values[i])), height: '100%', rx: 3 })),
    briefly(item.value))));
}
