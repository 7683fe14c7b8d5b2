// Tells the daemon that this viewer is watching. Media requests cannot, once a cache answers them.

export class Heartbeat {
  #ticket = crypto.getRandomValues(new Uint32Array(1))[0];
  #transport = null;
  #sentAt = -Infinity;

  constructor() {
    addEventListener("pagehide", () => this.#transport && this.#send(null));
  }

  // Call it often. `transport` is null while nothing plays. A large audience is only sampled.
  update(transport, { seconds, one_in: oneIn }) {
    const due = transport && performance.now() > this.#sentAt + 1000 * seconds;
    if ((due || transport !== this.#transport) && this.#ticket % oneIn === 0) this.#send(transport);
  }

  #send(transport) {
    this.#transport = transport;
    this.#sentAt = performance.now();
    navigator.sendBeacon("api/heartbeat", JSON.stringify({ ticket: this.#ticket, transport }));
  }
}
