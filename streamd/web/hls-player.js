// Plays the channel over HLS: with hls.js where it runs, else with the browser's own player.

const PLAYLIST = "hls/live.m3u8";
// Further behind than this, jumping to the edge beats catching up.
const MOST_SECONDS_BEHIND = 5;

export class HlsPlayer {
  static isSupported(video) {
    return window.Hls?.isSupported() || video.canPlayType("application/vnd.apple.mpegurl") !== "";
  }

  #video;
  #hls = null;
  // Unix time at media time 0.
  #dateAtZero = null;

  constructor(video, onFailure) {
    this.#video = video;
    if (!window.Hls?.isSupported()) {
      video.src = PLAYLIST;
      return;
    }
    const hls = new Hls({ backBufferLength: 10, maxLiveSyncPlaybackRate: 1.1 });
    hls.on(Hls.Events.ERROR, (_, error) => error.fatal && onFailure());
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

  // The programme item that the frame with this requestVideoFrameCallback metadata belongs to.
  itemAt(channel, { mediaTime }) {
    const dateAtZero = this.#hls ? this.#dateAtZero : this.#video.getStartDate?.().getTime() / 1000;
    if (!dateAtZero) return undefined;
    const date = dateAtZero + mediaTime + 0.5 / channel.fps;
    return channel.programme.findLast((item) => item.date <= date);
  }

  close() {
    this.#hls?.destroy();
    this.#video.removeAttribute("src");
    this.#video.load();
  }
}
