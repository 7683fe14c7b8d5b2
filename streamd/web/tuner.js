// Keeps a picture on the screen: starts a player, and builds a new one whenever it fails or stops moving.

import { HlsPlayer } from "./hls-player.js";

const CHECK_MS = 250;
const TROUBLE_MS = 1500;
const STUCK_MS = 6000;
const RETRY_MS = 1000;

export class Tuner {
  #video;
  #onState;
  #player = null;
  #retry = null;
  #position = 0;
  #movedAt = -Infinity;
  #tunedAt = 0;
  #blocked = false;

  // `onState` gets "tuning", "playing", "reconnecting", "blocked" (by the autoplay policy) or "unsupported".
  constructor(video, onState) {
    this.#video = video;
    this.#onState = onState;
    if (!HlsPlayer.isSupported(video)) {
      onState("unsupported");
      return;
    }
    video.addEventListener("error", () => this.#failed());
    // A hidden tab may be paused and is left alone; it gets a fresh allowance when it comes back.
    document.addEventListener("visibilitychange", () => (this.#tunedAt = performance.now()));
    setInterval(() => this.#check(), CHECK_MS);
    this.retune();
  }

  itemAt(channel, frame) {
    return this.#player?.itemAt(channel, frame);
  }

  retune() {
    clearTimeout(this.#retry);
    this.#retry = null;
    this.#player?.close();
    this.#position = 0;
    this.#tunedAt = performance.now();
    this.#player = new HlsPlayer(this.#video, { onReady: () => this.play(), onFailure: () => this.#failed() });
  }

  play() {
    this.#blocked = false;
    this.#video.play().catch((error) => {
      if (error.name !== "NotAllowedError") return;
      this.#blocked = this.#video.muted;
      this.#video.muted = true;
    });
  }

  #failed() {
    // Spread out, so that an audience does not come back all in the same instant.
    this.#retry ??= setTimeout(() => this.retune(), RETRY_MS * (0.5 + Math.random()));
  }

  #check() {
    if (document.hidden) return;
    const now = performance.now();
    const video = this.#video;
    if (!video.paused && video.readyState >= video.HAVE_CURRENT_DATA && video.currentTime !== this.#position) {
      this.#position = video.currentTime;
      this.#movedAt = now;
    }
    if (this.#blocked) return this.#onState("blocked");
    if (video.paused && this.#player.ready) this.play();
    if (now - Math.max(this.#movedAt, this.#tunedAt) > STUCK_MS) this.#failed();
    if (now - this.#movedAt < TROUBLE_MS) return this.#onState("playing");
    this.#onState(this.#movedAt === -Infinity ? "tuning" : "reconnecting");
  }
}
