// Plays the channel over WebRTC, by WHEP.

const VIDEO_CLOCK = 90000;
// Fewer in a second are a slide show.
const LEAST_FRAMES = 6;
const DECODES_HIGH = /profile-level-id=(64|6e|7a|f4)/i;

export class WebRtcPlayer {
  static isSupported(profile) {
    if (!("RTCPeerConnection" in window)) return false;
    if (profile !== "high") return true;
    const codecs = RTCRtpReceiver.getCapabilities?.("video")?.codecs ?? [];
    return codecs.some(({ mimeType, sdpFmtpLine }) => /h264/i.test(mimeType) && DECODES_HIGH.test(sdpFmtpLine));
  }

  ready = false;
  #video;
  #peer = null;
  #session = null;
  #closed = false;
  // The frame counts of the last second.
  #counts = [];
  #position = 0;

  constructor(video, { onReady, onFailure }, iceServers) {
    this.#video = video;
    const fail = () => this.#closed || onFailure();
    this.#connect(iceServers, onReady, fail).catch(fail);
  }

  async #connect(iceServers, onReady, fail) {
    const peer = (this.#peer = new RTCPeerConnection({ iceServers, bundlePolicy: "max-bundle" }));
    const tracks = ["video", "audio"].map((kind) => peer.addTransceiver(kind, { direction: "recvonly" }).receiver.track);
    peer.addEventListener("connectionstatechange", () => ["failed", "closed"].includes(peer.connectionState) && fail());

    const offer = await peer.createOffer();
    // Chrome mixes Opus down to mono unless its own description asks for stereo.
    const opus = offer.sdp.match(/a=rtpmap:(\d+) opus/i)?.[1];
    const sdp = offer.sdp.replace(`a=fmtp:${opus} `, "$&stereo=1;");
    await peer.setLocalDescription({ type: "offer", sdp });

    // The channel hangs up on a link that is too narrow for it. The connection's own state would not show that for 30 s.
    const { transport } = peer.getReceivers()[0];
    transport?.addEventListener("statechange", () => transport.state === "closed" && fail());

    // No waiting for candidates: the server learns our address from our own checks.
    const response = await fetch("whep", { method: "POST", headers: { "Content-Type": "application/sdp" }, body: sdp });
    if (response.status !== 201) throw new Error(`HTTP ${response.status}`);
    this.#session = new URL(response.headers.get("Location"), response.url);
    if (this.#closed) return this.#hangUp();
    await peer.setRemoteDescription({ type: "answer", sdp: await response.text() });
    if (this.#closed) return;
    this.#video.srcObject = new MediaStream(tracks);
    this.ready = true;
    onReady();
  }

  get connected() {
    return ["connected", "completed"].includes(this.#peer?.iceConnectionState);
  }

  // The element's clock can run on without pictures, so frames are counted where the browser counts them.
  get position() {
    const video = this.#video;
    const [now, frames] = [performance.now(), video.getVideoPlaybackQuality().totalVideoFrames];
    if (!frames) return video.videoWidth && video.currentTime;
    this.#counts.push({ now, frames });
    while (this.#counts[1]?.now <= now - 1000) this.#counts.shift();
    if (!this.#position || frames - this.#counts[0].frames >= LEAST_FRAMES) this.#position = frames;
    return this.#position;
  }

  // RTP timestamps are the timeline's frame count, cut to 32 bits.
  placeOf(channel, { rtpTimestamp }) {
    if (rtpTimestamp === undefined) return { item: channel.programme.at(-1), seconds: Infinity };
    const into = (item) => ((rtpTimestamp - (item.frame * VIDEO_CLOCK) / channel.fps) | 0) / VIDEO_CLOCK;
    const item = channel.programme.findLast((item) => into(item) >= 0);
    // A slate that has been on for hours started too long ago to compare in 32 bits.
    return item ? { item, seconds: into(item) } : { item: channel.programme[0], seconds: Infinity };
  }

  close() {
    this.#closed = true;
    this.#peer?.close();
    this.#video.srcObject = null;
    this.#hangUp();
  }

  #hangUp() {
    if (this.#session) fetch(this.#session, { method: "DELETE", keepalive: true }).catch(() => {});
    this.#session = null;
  }
}
