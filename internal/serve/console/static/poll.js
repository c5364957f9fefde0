// Poll does some work again and again. work(signal) makes the requests, and done gets their
// outcome, as {value, error, took}, and returns the milliseconds until the next time, or Infinity.
// Work that was stopped has no outcome.
export class Poll {
  #work; #done; #timer; #requests;

  constructor(work, done) {
    this.#work = work;
    this.#done = done;
  }

  stop() {
    clearTimeout(this.#timer);
    this.#requests?.abort();
  }

  async restart() {
    this.stop();
    const { signal } = this.#requests = new AbortController();
    const began = performance.now();
    const outcome = await this.#work(signal).then((value) => ({ value }), (error) => ({ error }));
    if (signal.aborted) return;
    const rest = this.#done({ ...outcome, took: performance.now() - began });
    if (!signal.aborted && rest < Infinity) this.#timer = setTimeout(() => this.restart(), rest);
  }
}
