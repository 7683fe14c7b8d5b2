// Something that the console reads again and again, and whether its last reading can still be shown as live.

import { redraw } from "./guard.js";

const GRACE_MS = 3000;

// By the wall clock, because the monotonic one stops while the machine sleeps.
const age = (time) => Math.abs(Date.now() - time);

export class Feed {
  /** When the request for the last reading left, since an answer can wait in a suspended tab. */
  readAt = 0;
  error = null;
  #options;
  #askedAt = 0;
  #pending = null;

  /** `read` fetches, `show` draws what it gave, and `seconds` gives the time between readings. */
  constructor(options) {
    this.#options = { seconds: () => 1, ...options };
  }

  get isLive() {
    return !this.error && age(this.readAt) < 1000 * this.#options.seconds() + GRACE_MS;
  }

  poll() {
    if (!this.#pending && age(this.#askedAt) >= 1000 * this.#options.seconds()) this.refresh();
  }

  /** An answer that is still on its way is dropped: it may be from before an action, or for another search. */
  async refresh() {
    const askedAt = (this.#askedAt = Date.now());
    const mine = (this.#pending = this.#options.read().then((answer) => ({ answer }), (error) => ({ error })));
    const { answer, error = null } = await mine;
    if (mine !== this.#pending) return;
    [this.#pending, this.error] = [null, error];
    if (!error) {
      redraw(() => this.#options.show(answer));
      this.readAt = askedAt;
    }
    dispatchEvent(new Event("feed-read"));
  }

  /** Nothing that was read or asked for so far counts any more. */
  reset() {
    [this.readAt, this.error, this.#askedAt, this.#pending] = [0, null, 0, null];
  }
}
