// The pipeline as a graph.
import { address } from './api.js';
import { activity, backfillBadge, progress } from './backfill.js';
import { h, svg } from './dom.js';
import { counted, digits, rough, second, total } from './format.js';
import { causes, inputsOf } from './model.js';
import { card, command, facts, heading } from './parts.js';
import { changed, link } from './route.js';

const box = { width: 216, height: 122 };

export const title = () => 'Pipeline';
export const local = ['node'];

// slot names a node's place, or the lane that its edges take through a deeper layer.
const slot = (name, depth) => `${depth} ${name}`;

// layers puts each node one step beyond its furthest input, and near those that it reads.
// An edge that skips a layer gets a lane there, so that it never runs behind a node.
function layers(nodes) {
  const depths = new Map();
  const slots = new Map();
  for (const { name, ...node } of nodes) {
    const depth = Math.max(-1, ...inputsOf(node).map((input) => depths.get(input))) + 1;
    depths.set(name, depth);
    slots.set(slot(name, depth), { depth, inputs: inputsOf(node) });
    for (const input of inputsOf(node)) {
      for (let d = depths.get(input) + 1; d < depth; d++) slots.set(slot(input, d), { depth: d, inputs: [input] });
    }
  }
  const pull = (s) => total(s.inputs, (input) => slots.get(slot(input, s.depth - 1)).place) / (s.inputs.length || 1);
  const byDepth = Map.groupBy(slots.values(), (s) => s.depth);
  for (let d = 0; byDepth.has(d); d++) {
    byDepth.get(d).sort((a, b) => pull(a) - pull(b)).forEach((s, i, layer) => { s.place = i - (layer.length - 1) / 2; });
  }
  return { depths, slots };
}

// graph runs left to right where that fits, and otherwise downwards.
function graph(model, chosen, available) {
  const { depths, slots } = layers(model.nodes);
  const placed = [...slots.values()];
  const deepest = Math.max(...placed.map((p) => p.depth));
  const widest = Math.max(...placed.map((p) => p.place));
  const across = (deepest + 1) * (box.width + 48) - 48 <= available;
  const width = across ? box.width : Math.max(150, Math.min(box.width, (available + 16) / (2 * widest + 1) - 16));
  const pitch = across
    ? { x: Math.min(width + 150, (available - width) / (deepest || 1)), y: box.height + 28 }
    : { x: width + 16, y: box.height + 48 };
  const at = new Map([...slots].map(([name, { depth, place }]) => [name, {
    x: pitch.x * (across ? depth : place + widest), y: pitch.y * (across ? place + widest : depth),
  }]));
  const size = { width: Math.max(...[...at.values()].map((p) => p.x)) + width, height: Math.max(...[...at.values()].map((p) => p.y)) + box.height };

  function edge(input, node) {
    let d = '';
    let x2, y2, mx, my;
    for (let depth = depths.get(input); depth < depths.get(node.name); depth++) {
      const [a, b] = [at.get(slot(input, depth)), at.get(slot(depth + 1 < depths.get(node.name) ? input : node.name, depth + 1))];
      const [x1, y1] = across ? [a.x + width, a.y + box.height / 2] : [a.x + width / 2, a.y + box.height];
      [x2, y2] = across ? [b.x - 2, b.y + box.height / 2] : [b.x + width / 2, b.y - 2];
      [mx, my] = [(x1 + x2) / 2, (y1 + y2) / 2];
      d += `${d ? 'L' : 'M'}${x1} ${y1}C${across ? `${mx} ${y1} ${mx} ${y2}` : `${x1} ${my} ${x2} ${my}`} ${x2} ${y2}`;
    }
    const classes = ['edge', model.rate(input, 'passed') > 0 && 'flowing', [input, node.name].includes(chosen) && 'chosen'];
    return svg('g', { class: classes.filter(Boolean).join(' ') },
      svg('path', { class: 'wire', d }),
      svg('path', { d: `M${x2} ${y2}${across ? 'm-6 -5l6 5l-6 5' : 'm-5 -6l5 6l5 -6'}` }),
      input === node.joins && svg('text', { x: mx, y: my + 4, 'text-anchor': 'middle' }, 'join'));
  }
  function nodeBox(node) {
    const counts = model.counts(node.name);
    const rate = model.rate(node.name, 'read');
    const { x, y } = at.get(slot(node.name, depths.get(node.name)));
    const count = (name, tone) => h('span', { class: counts[name] > 0 && tone }, h('b', null, rough(counts[name])), name);
    return h(`a.node.${node.kind}`, {
      key: node.name, href: changed({ node: node.name }), 'aria-current': node.name === chosen && 'true', title: node.name,
      style: `left: ${x}px; top: ${y}px; width: ${width}px; height: ${box.height}px`,
    },
    h('span.top', null, h('strong.name', null, node.name),
      backfillBadge(model.backfill(node.name)) ?? h('span.rate', null, rate == null ? '' : `${rough(rate)}/s`)),
    h('span.name.faint', null, node.kind, node.topic && ` from topic ${node.topic}`, node.window && `, ${node.window}`, node.to && ` → ${node.to}`),
    h('span.counts', null, count('read'), count('skipped'), count('rejected', 'bad')));
  }
  return h('div.canvas', null, h('div.graph', { style: `width: ${size.width}px; height: ${size.height}px` },
    svg('svg', { ...size, 'aria-hidden': 'true' }, model.nodes.map((node) => inputsOf(node).map((input) => edge(input, node)))),
    model.nodes.map(nodeBox)));
}

// losses says how many of a node's records went no further, and why.
export function losses(counts) {
  const found = causes(counts).map(([count, words, reason]) =>
    h(reason ? 'a' : 'span', { href: reason && link('rejected', { node: counts.name, reason }) }, digits(count), ` ${words}`));
  return found.length ? found.map((item, i) => [i > 0 && ', ', item]) : h('span.faint', null, 'none');
}

export function render({ model, params, width }) {
  const node = model.node(params.node ?? model.store()?.name) ?? model.nodes[0];
  if (!node) return heading('Pipeline', 'Your token reads none of its nodes.');
  const counts = model.counts(node.name);
  const backfill = model.backfill(node.name);
  return [
    heading('Pipeline', `${counted(model.nodes.length, 'node')}. Choose one to see what it does, and what became of its records.`),
    h('section.card', null, graph(model, node.name, width), command(address('pipeline'))),
    h('div.pair', null,
      card(`What ${node.name} does`, node.kind === 'table' && h('a', { href: link('store', { name: node.name }) }, 'See its rows'),
        facts(node.steps.length ? node.steps.map((s) => [s.step, h('code', null, s.text)]) : [['steps', 'Shown to a token that reads all its inputs.']])),
      card('Its records', null, facts([
        backfill && [activity(backfill), progress(backfill)],
        ['read', digits(counts.read)],
        ['passed', digits(counts.passed)],
        ['skipped or rejected', losses(counts)],
        counts.expired > 0 && ['expired rows', digits(counts.expired)],
        counts.watermark && ['watermark', `${second(counts.watermark)} UTC`],
        counts.held_by && ['held back by', `partition ${counts.held_by.partition} of the topic ${counts.held_by.topic}`],
        counts.since && ['counting since', `${second(counts.since)} UTC`],
      ]), command(address('status')))),
  ];
}
