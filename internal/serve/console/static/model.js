// What every view knows: the pipeline, its stores and the latest status.
import { address, ask } from './api.js';

const rateSpan = 10_000;

export class Model {
  #samples = [];

  async refresh(signal) {
    const status = await ask(address('status'), signal);
    // Another pipeline file takes a restart, and so a new generation of the group.
    const version = JSON.stringify([status.name, status.generation, status.nodes.map((n) => n.name)]);
    if (version !== this.version) {
      const [pipeline, { stores }] = await Promise.all([ask(address('pipeline'), signal), ask(address('stores'), signal)]);
      Object.assign(this, { version, nodes: pipeline.nodes, stores });
    }
    this.status = status;
    const now = performance.now();
    // Counts that lack a partition would make a rate leap.
    const recent = this.#samples.filter((s, i, all) => now - s.at < (i === all.length - 1 ? 6 : 1) * rateSpan);
    this.#samples = status.complete ? [...recent, { at: now, status }] : [];
  }

  node(name) { return this.nodes.find((n) => n.name === name); }
  counts(name, status = this.status) { return status.nodes.find((n) => n.name === name); }

  // store returns the one of that name or, given none, the busiest, with windows if any has them.
  store(name) {
    if (name != null) return this.stores.find((s) => s.name === name);
    const read = (s) => this.counts(s.name)?.read ?? 0;
    this.busiest ??= this.stores.toSorted((a, b) => !!b.window - !!a.window || read(b) - read(a))[0]?.name;
    return this.stores.find((s) => s.name === this.busiest);
  }

  // rate is how fast one of a node's counts grows each second, or null until that is known.
  rate(name, count) {
    const [first, last] = [this.#samples[0], this.#samples.at(-1)];
    if (!first || last.at - first.at < 1000) return null;
    const grown = this.counts(name, last.status)?.[count] - this.counts(name, first.status)?.[count];
    return grown >= 0 ? (1000 * grown) / (last.at - first.at) : null;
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
    return closes != null && !(Date.parse(this.counts(name, this.statusBeforeRows)?.watermark) >= closes);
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
