// "Why this number?": all that bears on one key's row.
import { address, keyParam, storeAddress } from './api.js';
import { failure } from './backfill.js';
import { stateBadge } from './cluster.js';
import { h } from './dom.js';
import { clipped, counted, digits, host, moment, second, span } from './format.js';
import { wholeKey } from './keys.js';
import { badge, card, command, empty, facts, form, heading, labelled, loading, notice, select } from './parts.js';
import { losses } from './pipeline.js';
import { rejection } from './rejected.js';
import { changed, link } from './route.js';
import { fieldColumns, identity, keyParams, newestRow, windowColumn } from './rows.js';
import { table } from './table.js';

const searched = 200;
const listed = 5;
const rejectedEvery = 10_000;
const rejectedPatience = 5000; // They come from Kafka, which must not hold up the rest.

export const title = () => 'Why this number?';

export const basis = ({ model, params }) => model.definition(params.name);

export async function load({ model, params, get, previous }) {
  const store = model.store(params.name);
  if (!store) return {};
  if (params.key == null) return { examples: (await get(storeAddress(store.name, 'rows', { limit: 12 }))).rows };
  const key = keyParam(params);
  const data = { placeURL: storeAddress(store.name, 'owner', { key }), ...previous, failure: null };
  data.place = await get(data.placeURL);
  let { rejected } = data;
  if (!(Date.now() - data.rejectedAt < rejectedEvery)) {
    data.rejectedAt = Date.now();
    rejected = get(address('rejected', { limit: searched }), { patience: rejectedPatience }).then((answer) => answer.rejected, (error) => error);
  }
  // The rest of the answer matters most when the row or Kafka is out of reach.
  try {
    const newest = store.window && !params.window ? await newestRow(get, store, { key }, previous?.row) : null;
    const start = store.window && (params.window ?? newest?.value.window_start);
    data.rowURL = storeAddress(store.name, 'rows', { key, from: start, to: start, limit: 1 });
    [data.row] = (await get(data.rowURL)).rows;
  } catch (error) {
    data.failure = error;
  }
  data.rejected = await rejected;
  return data;
}

export function render({ model, params, data }) {
  const store = model.store(params.name);
  const ask = (name, key) => location.assign(link('why', { name, key }));
  return [
    heading('Why this number?', 'Where a key is stored, whether its row can still change, and which records did not count.'),
    form('form.card.controls', ({ key }) => store && ask(store.name, wholeKey(model.node(store.name), key)),
      labelled('Store', select('store', model.stores.map((s) => s.name), store?.name, (name) => ask(name, null))),
      labelled('Key', h('input', { id: 'search', name: 'key', value: params.key ?? '', autocomplete: 'off', autocapitalize: 'off' })),
      h('button.primary', null, 'Explain')),
    !store ? empty('There is no such store', 'Choose another above.')
      : !data ? loading()
        : data.place ? explanation(model, store, params, data) : examples(data.examples ?? []),
  ];
}

const examples = (rows) => h('section.card', null, empty('Name a key', rows.length ? 'Or try one of these:' : 'This store has no rows yet.'),
  h('div.tools.centre', null, [...Map.groupBy(rows, identity).values()].map(([row]) =>
    h('a.button.chip', { key: identity(row), href: changed(keyParams(row)) }, h('span.name', null, clipped(row.key))))));

function explanation(model, store, params, data) {
  const upstream = model.upstream(store.name);
  return [
    card(store.window && !params.window ? 'The newest row' : 'The row',
      h('a', { href: link('store', { name: store.name, ...keyParams(params) }) }, 'See it in the store'),
      data.failure ? failure(data.failure)
        : data.row ? table('Row', [...(store.window ? [windowColumn] : []), ...fieldColumns(store, model.node(store.name), [data.row])], [data.row])
          : empty('There is no such row', 'No record with exactly this key has reached the store, or its row was deleted or has expired.'),
      data.rowURL && command(data.rowURL)),
    h('div.pair', null, change(model, store, data), home(model, data)),
    model.hidesUpstream(store.name) && notice('warn', 'Your token does not read every node upstream, so more may have been skipped or rejected than is shown below.'),
    card('Records that did not count', h('span.faint', null, 'Counts are of all keys'), table('Nodes upstream', [
      { name: 'node', show: (n) => h('a', { href: link('pipeline', { node: n.name }) }, n.name) },
      { name: 'read', of: (n) => model.counts(n.name).read },
      { name: 'passed', of: (n) => model.counts(n.name).passed },
      { name: 'skipped or rejected', show: (n) => losses(model.counts(n.name)) },
      { name: 'where', show: (n) => h('code', null, n.steps.find((s) => s.step === 'where')?.text) },
    ], upstream)),
    rejections(upstream, params.key, data.rejected),
  ];
}

// verdict says whether a row can still change, as a tone, a word and a sentence.
function verdict(model, store, { row, failure: unread }) {
  if (!store.window) return ['plain', 'running', 'This store has no windows, so any new record for the key changes its row.'];
  if (model.node(store.name).grace_ms == null) return ['plain', 'never closes', 'There is no grace period, so no window closes, and a record of any age still counts.'];
  if (unread || !model.status.complete) return ['plain', 'unknown', 'This is not known until both the row and the watermark can be read again.'];
  if (!row) return ['plain', 'no window', 'A record opens a window unless the watermark has already closed it.'];
  const closes = model.closesAt(store.name, row);
  if (!model.isOpen(store.name, row)) return ['good', 'closed', `The watermark has reached ${moment(closes)}, which closed this window. A record that comes for it now is late.`];
  const { watermark } = model.counts(store.name);
  const distance = watermark ? `which is ${span(closes - Date.parse(watermark))} of event time away` : 'and there is none until every source partition has had a record or gone idle';
  return ['warn', 'open', `The window closes when the watermark reaches ${moment(closes)}, ${distance}.`];
}

function change(model, store, data) {
  const [tone, word, sentence] = verdict(model, store, data);
  const { watermark, held_by: holder, since, aggregates_since: added = {} } = model.counts(store.name);
  const { grace_ms: grace } = model.node(store.name);
  const idle = (model.status.idle_topics ?? []).filter((topic) => model.upstream(store.name).some((n) => n.topic === topic));
  return card('Can it still change?', badge(tone, word), h('p.lead', null, sentence),
    grace != null && idle.map((topic) => notice('warn', `The topic ${topic} is idle. Its event time stands still until the next record, unless the source has advance_when_idle.`)),
    facts([
      watermark && ['watermark', `${second(watermark)} UTC`],
      holder && ['held back by', `partition ${holder.partition} of the topic ${holder.topic}`],
      grace != null && ['grace', span(+grace)],
      since && ['counting since', `${second(since)} UTC`],
      ...Object.entries(added).map(([name, time]) => [name, `added later, at ${second(time)} UTC`]),
    ]));
}

function home(model, { place, placeURL }) {
  const p = model.status.partitions[place.partition] ?? { state: 'unknown' }; // after a restart with fewer
  return card('Where is it stored?', stateBadge(model, p.state), p.error && notice('bad', p.error), facts([
    ['partition', `${place.partition} (of ${model.status.partitions.length})`],
    ['owner', place.owner ? host(place.owner) : 'none just now'],
    place.standbys && ['standbys', place.standbys.map(host).join(', ')],
    ['lag', p.lag == null ? 'unknown' : [digits(p.lag), ' here, ', digits(model.status.lag), ' in all partitions']],
    p.committed && ['last commit', `${second(p.committed)} UTC`],
  ]), command(placeURL));
}

// A rejected record never got as far as having this store's key, so a mention is only a hint.
function rejections(upstream, key, rejected) {
  if (rejected instanceof Error) return card('Rejected upstream', null, notice('warn', rejected.status ? rejected.message : 'The rejected records could not be read from Kafka in time.'));
  const mentions = (r) => r.key === key || (typeof r.value === 'string' && r.value.includes(JSON.stringify(key)));
  const near = rejected.filter((r) => upstream.some((n) => n.name === r.node)).sort((a, b) => mentions(b) - mentions(a));
  return card('Rejected upstream', h('a', { href: link('rejected') }, 'See all'), near.length
    ? [h('p.caption', null, `${counted(near.length, 'recent record')}, with this key in ${near.filter(mentions).length}.`),
      h('ul.rejections', null, near.slice(0, listed).map((r) => rejection(r, mentions(r) && badge('plain', 'mentions the key'))))]
    : h('p.caption', null, 'None of the latest rejected records was on its way to this store.'));
}
