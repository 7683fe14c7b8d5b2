// Keeps a picture on the screen: starts a player, and builds a new one whenever it fails or stops moving.

const CHECK_MS = 100;
const TROUBLE_MS = 1500;
// This leaves HLS time to start within three seconds.
const WEBRTC_CONNECT_MS = 1800;
// The channel moves a WebRTC viewer on a narrow link to a smaller picture within that time.
const STUCK_MS = { starting: 6000, playing: { hls: 6000, webrtc: 4000 } };
const TRIES_AFTER_RESTART = 3;
const MOST_LOADING_MS = 20000;
const RETRY_MS = 1000;
const LOOPBACK = /^((.+\.)?localhost|127(\.\d+){3}|\[::1\])$/;

export class Tuner {
  // "hls" or "webrtc", once there is a player.
  transport = null;
  // The present player's start: a new object for each.
  tuning = null;
  #players;
  #video;
  #onState;
  #channel;
  // The transport that the viewer or the address asked for. It is never given up for the other.
  #chosen;
  #player = null;
  #retry = null;
  #position = 0;
  #movedAt = -Infinity;
  // When the player last had a reason to be waited for.
  #aliveAt = 0;
  #received = 0;
  #hasMoved = false;
  #blocked = false;
  #hasPlayedWebRtc = false;
  // After a restart WebRTC can be slow to answer, and is then not given up at once.
  #triesLeft = 0;

  // `onState` gets "tuning", "playing", "reconnecting", "blocked" (by the autoplay policy) or "unsupported".
  // `players` has a class for each transport.
  constructor(players, video, channel, chosen, onState) {
    this.#players = players;
    this.#video = video;
    this.#channel = channel;
    this.#onState = onState;
    if (!this.available.length) {
      onState("unsupported");
      return;
    }
    video.addEventListener("error", () => this.#failed());
    // A hidden tab may be paused and is left alone; it gets a fresh allowance when it comes back.
    document.addEventListener("visibilitychange", () => {
      this.#aliveAt = performance.now();
      this.tuning.wasHidden = true;
    });
    addEventListener("pagehide", () => this.#player?.close());
    setInterval(() => this.#check(), CHECK_MS);
    this.choose(chosen);
  }

  // Best first.
  get available() {
    const webrtc = this.#channel.webrtc && this.#players.webrtc.isSupported(this.#channel.webrtc.profile);
    return [webrtc && "webrtc", this.#players.hls.isSupported(this.#video) && "hls"].filter(Boolean);
  }

  follow(channel) {
    const restarted = channel.run !== this.#channel.run;
    this.#channel = channel;
    if (!restarted || !this.available.length) return;
    this.#triesLeft = this.#hasPlayedWebRtc ? TRIES_AFTER_RESTART : 0;
    // Joining anew is quicker than waiting for the player to find out.
    this.choose(this.#chosen);
  }

  choose(transport) {
    this.#chosen = this.available.includes(transport) ? transport : null;
    // The page decides this, because the channel's answer is cached for everybody.
    const isOutOfReach = this.#channel.webrtc?.local_only && !LOOPBACK.test(location.hostname);
    this.#tune(this.#chosen ?? this.available.at(isOutOfReach ? -1 : 0));
  }

  placeOf(frame) {
    return this.#player?.placeOf(this.#channel, frame);
  }

  play() {
    this.#blocked = false;
    this.#video.play().catch((error) => {
      if (error.name !== "NotAllowedError") return;
      this.#blocked = this.#video.muted;
      this.#video.muted = true;
    });
  }

  #tune(transport) {
    clearTimeout(this.#retry);
    this.#retry = null;
    this.#player?.close();
    this.transport = transport;
    this.#position = 0;
    this.#received = 0;
    this.#hasMoved = false;
    this.#aliveAt = performance.now();
    this.tuning = { transport, at: this.#aliveAt, wasHidden: document.hidden };
    const handlers = { onReady: () => this.play(), onFailure: () => this.#failed() };
    this.#player =
      transport === "webrtc"
        ? new this.#players.webrtc(this.#video, handlers, this.#channel.webrtc.ice_servers)
        : new this.#players.hls(this.#video, handlers);
  }

  #failed() {
    if (this.#retry) return;
    if (this.#triesLeft) this.#triesLeft--;
    else if (this.transport === "webrtc" && !this.#chosen && this.available.includes("hls")) return this.#tune("hls");
    // Spread out, so that an audience does not come back all in the same instant.
    this.#retry = setTimeout(() => this.#tune(this.transport), RETRY_MS * (0.5 + Math.random()));
  }

  get #patience() {
    const isWebRtc = this.transport === "webrtc";
    if (this.#hasMoved) return STUCK_MS.playing[this.transport];
    const mayBeBlocked = isWebRtc && !this.#chosen && !this.#triesLeft && !this.#player.connected;
    return mayBeBlocked ? WEBRTC_CONNECT_MS : STUCK_MS.starting;
  }

  #check() {
    if (document.hidden) return;
    const now = performance.now();
    const video = this.#video;
    const position = this.#player.position;
    if (!video.paused && video.readyState >= video.HAVE_CURRENT_DATA && position !== this.#position) {
      this.#position = position;
      this.#movedAt = now;
      this.#hasMoved = true;
      this.#hasPlayedWebRtc ||= this.transport === "webrtc";
      this.#triesLeft = 0;
    }
    // On a slow link a new player would only fetch the same again. Media that never plays is given up on in the end.
    if (this.#player.received > this.#received && now - Math.max(this.#movedAt, this.tuning.at) < MOST_LOADING_MS) {
      this.#received = this.#player.received;
      this.#aliveAt = now;
    }
    if (this.#blocked) return this.#onState("blocked");
    if (video.paused && this.#player.ready) this.play();
    if (now - Math.max(this.#movedAt, this.#aliveAt) > this.#patience) this.#failed();
    if (now - this.#movedAt < TROUBLE_MS) return this.#onState("playing");
    this.#onState(this.#movedAt === -Infinity ? "tuning" : "reconnecting");
  }
}
