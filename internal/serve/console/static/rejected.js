// The latest rejected records.
import { address } from './api.js';
import { h } from './dom.js';
import { counted, digits, total } from './format.js';
import { reasons } from './model.js';
import { badge, command, empty, heading, labelled, loading, select, tiles } from './parts.js';
import { changed, go } from './route.js';

const limit = 50;
const meanings = {
  malformed: 'could not be decoded', invalid: 'had an unusable value', late: 'came after the watermark', future: 'were too far ahead',
};

export const title = () => 'Rejected';
export const every = 10_000; // Each request reads Kafka.

const request = (params) => address('rejected', { node: params.node, reason: params.reason, limit });

export const load = ({ params, get }) => get(request(params));

// rejection shows one record. mark is a remark to go with it.
export function rejection(r, mark) {
  const bytesOf = (name) => r[name] ?? (r[`${name}_base64`] && `Base64 ${r[`${name}_base64`]}`);
  const origin = [r.topic, r.partition != null && `partition ${r.partition}`, r.offset != null && `offset ${r.offset}`];
  return h('li', { key: [r.node, ...origin].join() },
    h('div.tools', null, badge(['late', 'future'].includes(r.reason) ? 'warn' : 'bad', String(r.reason)), h('strong', null, String(r.node)), mark,
      h('span.faint.last', null, origin.filter(Boolean).join(' · '))),
    h('p', null, r.withheld ? 'Its content is shown only to a token that reads everything upstream.' : String(r.message)),
    !r.withheld && h('pre', { tabindex: 0 }, bytesOf('key') != null && h('span.faint', null, `${bytesOf('key')}  `), String(bytesOf('value') ?? 'null'), r.truncated && '…'));
}

export function render({ model, params, data }) {
  const nodes = model.status.nodes.filter((n) => params.node == null || n.name === params.node);
  const filter = (name, all, options) => select(name, [['', all], ...options], params[name] ?? '', (v) => go({ [name]: v || null }));
  return [
    heading('Rejected records', `Records that a node could not use. The topic ${model.status.name}-rejected has them all.`),
    tiles(...reasons.map((reason) => [reason, h('a', { href: changed({ reason }) }, digits(total(nodes, (n) => n[reason]))), meanings[reason]])),
    h('section.card', null,
      h('div.controls', null,
        labelled('Node', filter('node', 'All nodes', model.nodes.map((n) => n.name))),
        labelled('Reason', filter('reason', 'All reasons', reasons)),
        data?.rejected.length > 0 && h('span.faint.last', null, `The latest ${counted(data.rejected.length, 'record')}, newest first`)),
      command(request(params)),
      !data ? loading()
        : data.rejected.length ? h('ul.rejections', null, data.rejected.map((r) => rejection(r)))
          : empty('Nothing here', data.searched > 0 ? `None of the latest ${counted(data.searched, 'rejected record')} matches.` : 'The topic holds no rejected records.')),
  ];
}
