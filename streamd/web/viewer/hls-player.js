// Plays the channel over HLS: with hls.js where it runs, else with the browser's own player.

const PLAYLIST = "hls/live.m3u8";
// Further behind than this, jumping to the edge beats catching up.
const MOST_SECONDS_BEHIND = 5;
// Starting on less than this can stall before the next parts have arrived.
const START_SECONDS = { parts: 0.6, segments: 1.5 };
// A switch comes only after two segments on the slower link, of which a clip's first can be twice the usual size.
// It then loads the last one again over the old one.
const SWITCHING_SECONDS = 4;
// The buffer may dip this far under the target latency, because it is at its lowest just before each part.
const DIP_SECONDS = 0.15;
const CATCH_UP = { rate: 1.1, aboveSeconds: 0.05, samples: 12 };
const BACK_BUFFER_SECONDS = 10;
// Parts last a quarter of a second and are fetched one after another, so past this they cannot keep up. Segments can.
const MOST_ROUND_TRIP_MS = 150;
const WHOLE_SEGMENTS_SECONDS = 4;

// The quickest answer that the page has had, so that a busy moment is not taken for a slow link.
function roundTripMs() {
  const fetched = performance.getEntriesByType("resource").filter((entry) => entry.transferSize);
  return fetched.length ? Math.min(...fetched.map((entry) => entry.responseEnd - entry.requestStart)) : 0;
}

export class HlsPlayer {
  static isSupported(video) {
    return window.Hls?.isSupported() || video.canPlayType("application/vnd.apple.mpegurl") !== "";
  }

  // Whether there is enough to start playing.
  ready = false;
  // A number that grows while media arrives.
  received = 0;
  #video;
  #hls = null;
  // Unix time at media time 0.
  #dateAtZero = null;
  // What was left to play as each of the last parts came.
  #margins = [];

  constructor(video, { onReady, onFailure }) {
    this.#video = video;
    if (!window.Hls?.isSupported()) {
      video.src = PLAYLIST;
      this.ready = true;
      return;
    }
    // With so little buffered, the bandwidth estimate must fall within a part or two, not within hls.js's 3 s.
    const estimate = { abrEwmaFastLive: 0.1, abrEwmaSlowLive: 0.5 };
    const lowLatencyMode = roundTripMs() <= MOST_ROUND_TRIP_MS;
    const xhrSetup = (xhr, url) => this.#open(xhr, url);
    // A part counts as loaded only once the worker has answered. A late answer makes hls.js pass over the next parts.
    const hls = new Hls({ ...estimate, lowLatencyMode, enableWorker: false, xhrSetup });
    hls.on(Hls.Events.MANIFEST_PARSED, (_, { levels }) => {
      if (!lowLatencyMode) hls.targetLatency = WHOLE_SEGMENTS_SECONDS;
      else if (levels.length > 1) hls.targetLatency = SWITCHING_SECONDS;
    });
    for (const event of [Hls.Events.MANIFEST_LOADED, Hls.Events.LEVEL_LOADED]) hls.once(event, () => this.received++);
    hls.on(Hls.Events.ERROR, (_, error) => error.fatal && onFailure());
    hls.on(Hls.Events.FRAG_BUFFERED, () => {
      if (!this.ready && hls.mainForwardBufferInfo?.len >= START_SECONDS[lowLatencyMode ? "parts" : "segments"]) {
        this.ready = true;
        onReady();
      }
      if (hls.inFlightFragments.main.state === "IDLE") this.#trimBackBuffer();
    });
    hls.on(Hls.Events.BUFFER_APPENDING, () => this.#catchUp());
    hls.on(Hls.Events.FRAG_CHANGED, (_, { frag }) => {
      this.#dateAtZero = frag.programDateTime / 1000 - frag.start;
    });
    hls.on(Hls.Events.LEVEL_UPDATED, () => {
      const edge = hls.liveSyncPosition;
      if (!video.paused && video.played.length && edge - video.currentTime > MOST_SECONDS_BEHIND) video.currentTime = edge;
    });
    hls.loadSource(PLAYLIST);
    hls.attachMedia(video);
    this.#hls = hls;
  }

  // A number that changes while the picture moves.
  get position() {
    return this.#video.currentTime;
  }

  // The programme item, and the seconds into it, of the frame with this requestVideoFrameCallback metadata.
  placeOf(channel, { mediaTime }) {
    const dateAtZero = this.#hls ? this.#dateAtZero : this.#video.getStartDate?.().getTime() / 1000;
    if (!dateAtZero) return undefined;
    const date = dateAtZero + mediaTime + 0.5 / channel.fps;
    const item = channel.programme.findLast((item) => item.date <= date);
    return item && { item, seconds: date - item.date };
  }

  #open(xhr, url) {
    xhr.open("GET", url);
    // This page outlasts a restart by itself, so the daemon need not keep its port open for it.
    xhr.setRequestHeader("Streamd-Page", "1");
    // Playlists keep coming even when the player is stuck, so only the first ones count.
    if (!url.includes(".m3u8")) xhr.addEventListener("progress", () => xhr.status === 200 && this.received++);
  }

  // hls.js catches up only while over a second is buffered, which leaves it up to half a second behind its own target.
  #catchUp() {
    const [hls, video] = [this.#hls, this.#video];
    this.#margins = [...this.#margins, hls.mainForwardBufferInfo?.len ?? 0].slice(-CATCH_UP.samples);
    const spare = Math.min(...this.#margins) - (hls.targetLatency ?? Infinity) + DIP_SECONDS;
    const rate = spare > (video.playbackRate > 1 ? 0 : CATCH_UP.aboveSeconds) ? CATCH_UP.rate : 1;
    if (video.playbackRate !== rate) video.playbackRate = rate;
  }

  // Done here, between loads, and not by backBufferLength. In hls.js 1.7 a flush that lands while a part is loading
  // makes it forget the segment's earlier parts, and it can then wait for ever instead of going on.
  #trimBackBuffer() {
    const { buffered, currentTime } = this.#video;
    if (buffered.length && currentTime - buffered.start(0) > 3 * BACK_BUFFER_SECONDS) {
      const range = { startOffset: 0, endOffset: currentTime - BACK_BUFFER_SECONDS, type: null };
      this.#hls.trigger(Hls.Events.BUFFER_FLUSHING, range);
    }
  }

  close() {
    this.#hls?.destroy();
    this.#video.removeAttribute("src");
    this.#video.load();
  }
}
