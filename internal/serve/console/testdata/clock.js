// Stops the page's timers, so that a test says how much time passes, however busy its machine is.
(() => {
  const [realFetch, realTimeout] = [fetch, setTimeout];
  const timers = new Map();
  let now = 0;
  let serial = 0;
  let unanswered = 0;

  performance.now = () => now;
  window.setTimeout = (run, ms) => { timers.set(++serial, { run, at: now + ms }); return serial; };
  window.clearTimeout = (id) => timers.delete(id);
  AbortSignal.timeout = (ms) => {
    const controller = new AbortController();
    setTimeout(() => controller.abort(), ms);
    return controller.signal;
  };
  window.fetch = async (url, options) => {
    clock.requests.push(url);
    if (clock.frozen) await new Promise((_, reject) => { options.signal.onabort = reject; });
    unanswered++;
    try {
      const response = await realFetch(url, options);
      const text = await response.text();
      return Object.assign(response, { text: async () => text });
    } finally {
      unanswered--;
    }
  };

  const yieldOnce = () => new Promise((resolve) => { realTimeout(resolve); });
  window.clock = {
    requests: [],
    frozen: false, // makes each new request hang until the page gives it up
    // tick runs the timers that are due within ms, and nothing else.
    tick(ms) {
      now += ms;
      for (const [id, { run, at }] of timers) if (at <= now && timers.delete(id)) run();
    },
    // pass goes on in steps. At each, it waits for all answers that will come.
    async pass(ms) {
      for (const end = now + ms; ; this.tick(250)) {
        do await yieldOnce(); while (unanswered);
        if (now >= end) return;
      }
    },
  };
})();
