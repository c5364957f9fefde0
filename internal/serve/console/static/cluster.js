// Instances and partitions.
import { address } from './api.js';
import { activity, progress } from './backfill.js';
import { h } from './dom.js';
import { bytes, counted, digits, host, span, total } from './format.js';
import { badge, card, command, facts, heading, notice, tiles } from './parts.js';
import { table } from './table.js';

const tones = { running: 'good', standby: 'plain', restoring: 'warn', disconnected: 'bad', stopped: 'bad', up: 'good', unreachable: 'bad' };

export const title = () => 'Cluster';
// stateBadge shows a state, unless the last word of it is out of date.
export const stateBadge = (model, state) => (model.error ? badge('plain', 'unknown') : badge(tones[state] ?? 'plain', state));

// health is the tone and the words for the whole cluster.
export function health(model) {
  const { status, error, snapshot } = model;
  if (error) return ['bad', 'Not connected'];
  if (!status) return ['plain', 'Connecting'];
  for (const state of ['stopped', 'disconnected', 'restoring']) {
    const count = status.partitions.filter((p) => p.state === state).length;
    if (count) return [tones[state], `${counted(count, 'partition')} ${state}`];
  }
  if (status.instances.some((i) => !i.reachable)) return ['warn', 'An instance is unreachable'];
  if (status.partitions.some((p) => p.snapshot?.error)) return ['warn', 'Snapshots are failing'];
  if (!status.complete) return ['warn', 'Counts are incomplete'];
  if (model.isFarBehind(status.lag)) return ['warn', 'Far behind'];
  return snapshot ? ['plain', 'Serving a snapshot'] : ['good', 'All partitions running'];
}

function restore({ state, restore: { from, replayed, done, total: all } }) {
  if (state === 'restoring' && all > 0) {
    return [h('progress', { value: done ?? 0, max: all }), ` ${Math.floor((100 * (done ?? 0)) / all)}%`, from && ` from ${from}`];
  }
  if (!from) return h('span.faint', null, '–');
  return [from === 'empty' ? 'started empty' : `from ${from}`, replayed > 0 && [', ', digits(replayed), ' replayed']];
}

const snapshotAge = ({ snapshot: s }) => [
  s?.time ? `${span(Math.ceil(s.age_seconds ?? 0) * 1000)} ago` : h('span.faint', null, 'none yet'),
  s?.failures > 0 && badge('warn', counted(s.failures, 'failure')),
];

function instance(model, { url, reachable, error }) {
  const { partitions } = model.status;
  const owned = partitions.filter((p) => p.owner === url);
  const copies = partitions.filter((p) => p.standbys?.some((s) => s.url === url));
  const square = (p, state) => h(`span.square.${model.error ? 'plain' : tones[state]}`, { title: `Partition ${p.partition}: ${state}` }, String(p.partition));
  return card(host(url), stateBadge(model, reachable ? 'up' : 'unreachable'),
    h('div.squares', null, owned.map((p) => square(p, p.state)), copies.map((p) => square(p, 'standby'))),
    h('p.caption', null, error ?? `Owns ${counted(owned.length, 'partition')}, ${bytes(total(owned, (p) => p.bytes))}${copies.length ? `; standby for ${copies.length}` : ''}`));
}

export function render({ model }) {
  const { status } = model;
  const { instances, partitions, backfills } = status;
  const ages = partitions.filter((p) => p.snapshot?.time).map((p) => Math.ceil(p.snapshot.age_seconds ?? 0) * 1000);
  const share = (items, holds) => `${model.error ? '?' : items.filter(holds).length} of ${items.length}`;
  return [
    heading('Cluster', 'Each partition has one owner, and any instance answers for all of them.'),
    tiles(
      ['Instances up', share(instances, (i) => i.reachable), `generation ${status.generation}`],
      ['Partitions running', share(partitions, (p) => p.state === 'running'), `${bytes(total(partitions, (p) => p.bytes))} of state`],
      ['Lag', digits(status.lag), status.complete ? 'records to process' : 'or more: some have not reported'],
      ['Oldest snapshot', ages.length ? span(Math.max(...ages)) : '–', `${ages.length} of ${partitions.length} partitions have one`],
    ),
    partitions.map((p) => [
      p.error && notice(p.state === 'stopped' ? 'bad' : 'warn', `Partition ${p.partition}: ${p.error}`),
      p.snapshot?.error && notice('warn', `The snapshot of partition ${p.partition}: ${p.snapshot.error}`),
    ]),
    backfills?.length > 0 && card('Backfills', null, facts(backfills.map((b) => [b.node, badge('warn', activity(b)), progress(b)]))),
    h('div.instances', null, instances.map((i) => instance(model, i))),
    card('Partitions', null, table('Partitions', [
      { name: 'partition', show: (p) => String(p.partition) },
      { name: 'state', show: (p) => stateBadge(model, p.state) },
      { name: 'owner', show: (p) => (p.owner ? host(p.owner) : h('span.faint', null, 'none')) },
      { name: 'lag', of: (p) => p.lag ?? undefined },
      { name: 'size', of: (p) => p.bytes, show: (p) => bytes(p.bytes) },
      { name: 'snapshot', show: snapshotAge },
      { name: 'restore', show: restore },
      partitions.some((p) => p.standbys) && { name: 'standbys', show: (p) => p.standbys?.map((s) => h('div', null, host(s.url), stateBadge(model, s.state), s.state === 'restoring' && restore(s))) },
    ].filter(Boolean), partitions), command(address('status'))),
  ];
}
