// What every view knows: the pipeline, its stores and the latest status.
import { address, ask, snapshotOf } from './api.js';
import { total } from './format.js';

const rateSpan = 10_000;
// A lag is far behind if it is this many records, and also so many seconds of work or such a share of all so far.
const far = { records: 1000, seconds: 3, share: 0.05 };
const noCounts = { read: 0, passed: 0, skipped: 0, rejected: 0 };

export class Model {
  #samples = [];
  #busiest;

  // read asks for everything each time, as nothing less shows every restart and edit.
  static async read(signal) {
    let snapshot;
    const onHeaders = (headers) => { snapshot = snapshotOf(headers); };
    const [status, { nodes }, { stores }] = await Promise.all([
      ask(address('status'), { signal, onHeaders }), ask(address('pipeline'), { signal }), ask(address('stores'), { signal }),
    ]);
    // The three answers may come from both sides of an edit.
    return { status, snapshot, nodes, stores: stores.filter((s) => nodes.some((n) => n.name === s.name)) };
  }

  take(reading) {
    Object.assign(this, reading, { error: null, readAt: Date.now() });
    const now = performance.now();
    // Counts that lack a partition would make a rate leap.
    const recent = this.#samples.filter((s, i, all) => now - s.at < (i === all.length - 1 ? 6 : 1) * rateSpan);
    this.#samples = this.status.complete ? [...recent, { at: now, status: this.status }] : [];
  }

  // fail keeps the last reading, as a picture of the past.
  fail(error) {
    this.error = error;
    this.#samples = [];
  }

  // outlook changes whenever a request that failed or was slow may fare otherwise.
  outlook() {
    const { generation, complete, backfills } = this.status ?? {};
    return `${!this.error} ${generation} ${complete} ${backfills?.map((b) => b.node)}`;
  }

  node(name) { return this.nodes.find((n) => n.name === name); }
  counts(name, status = this.status) { return status.nodes.find((n) => n.name === name) ?? { name, ...noCounts }; }
  backfill(name) { return this.status.backfills?.find((b) => b.node === name); }

  // definition is all that gives a store's rows their form and meaning.
  definition(name) {
    const store = this.store(name);
    return store && [store.window, store.fields, this.node(store.name)];
  }

  // store returns the one of that name or, given none, the busiest, with windows if any has them.
  store(name) {
    if (name != null) return this.stores.find((s) => s.name === name);
    const read = (s) => this.counts(s.name).read;
    if (!this.stores.some((s) => s.name === this.#busiest)) {
      this.#busiest = this.stores.toSorted((a, b) => !!b.window - !!a.window || read(b) - read(a))[0]?.name;
    }
    return this.stores.find((s) => s.name === this.#busiest);
  }

  // rate is how fast one of a node's counts grows each second, or null until that is known.
  rate(name, count) {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    if (!first || last.at - first.at < 1000) return null;
    const grown = this.counts(name, last.status)[count] - this.counts(name, first.status)[count];
    return grown >= 0 ? (1000 * grown) / (last.at - first.at) : null;
  }

  // isFarBehind tells a backlog from the records that a busy pipeline always has under way.
  isFarBehind(lag) {
    if (!(lag >= far.records)) return false;
    const sources = this.nodes.filter((n) => !n.from.length);
    return lag > far.share * total(sources, (n) => this.counts(n.name).read)
      || lag > far.seconds * total(sources, (n) => this.rate(n.name, 'read') ?? Infinity);
  }

  // upstream returns the node and all that feed it, in the pipeline's order.
  upstream(name) {
    const names = new Set([name]);
    for (const found of names) inputsOf(this.node(found)).forEach((input) => names.add(input));
    return this.nodes.filter((n) => names.has(n.name));
  }

  // hidesUpstream reports whether the token lacks a node that feeds this one. The API then withholds its steps.
  hidesUpstream(name) { return this.node(name).steps.length === 0; }

  // closesAt is the watermark that closes a row's window, or null if none does.
  closesAt(name, row) {
    const node = this.node(name);
    return node.grace_ms == null ? null : Date.parse(row.value.window_end) + Number(node.closes_after_ms);
  }

  // isOpen goes by a status from before the row was read. A later one could call a row closed that has since changed.
  isOpen(name, row) {
    const closes = this.closesAt(name, row);
    return closes != null && !(Date.parse(this.counts(name, this.statusBeforeRows).watermark) >= closes);
  }
}

export const inputsOf = (node) => [...node.from, ...(node.joins ? [node.joins] : [])];

const skips = {
  filtered: 'filtered out', null_key: 'with a null key', null_value: 'with a null value', unmatched: 'unmatched (a left or outer join keeps these)',
};
export const reasons = ['malformed', 'invalid', 'late', 'future'];

// causes lists why a node's records went no further, as [count, words, reason if rejected].
export const causes = (counts) => [
  ...Object.entries(skips).map(([name, words]) => [counts[name], words]),
  ...reasons.map((reason) => [counts[reason], reason, reason]),
].filter(([count]) => count > 0);
