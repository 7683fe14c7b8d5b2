// The tuner, with players that do nothing and a clock that the test moves.

import assert from "node:assert/strict";
import { test } from "node:test";

import { Tuner } from "../../../streamd/web/viewer/tuner.js";
import { WebRtcPlayer } from "../../../streamd/web/viewer/webrtc-player.js";

const CHANNEL = { run: "first", webrtc: { ice_servers: [] } };

function page(t, { channel = CHANNEL, chosen = null, supported = ["webrtc", "hls"] } = {}) {
  t.mock.timers.enable({ apis: ["setTimeout", "setInterval", "Date"] });
  t.mock.method(performance, "now", () => Date.now());
  globalThis.document = Object.assign(new EventTarget(), { hidden: false });
  globalThis.addEventListener = () => {};
  const video = Object.assign(new EventTarget(), { paused: false, readyState: 2, HAVE_CURRENT_DATA: 2, play: async () => {} });
  const made = [];
  const playerFor = (transport) =>
    class {
      static isSupported = () => supported.includes(transport);
      position = 0;
      received = 0;
      constructor(_, handlers) {
        made.push(Object.assign(this, { transport }, handlers));
      }
      close() {
        this.closed = true;
      }
    };
  const seen = { video, made, transports: () => made.map((player) => player.transport) };
  const players = { hls: playerFor("hls"), webrtc: playerFor("webrtc") };
  seen.tuner = new Tuner(players, video, channel, chosen, (state) => (seen.state = state));
  seen.wait = (ms, { playing = false, loading = false } = {}) => {
    for (let passed = 0; passed < ms; passed += 100) {
      if (playing) made.at(-1).position += 1;
      if (loading) made.at(-1).received += 1;
      t.mock.timers.tick(100);
    }
    return seen;
  };
  return seen;
}

test("it starts with WebRTC, and stays while the picture moves", (t) => {
  const { state, transports } = page(t).wait(20_000, { playing: true });
  assert.deepEqual([state, transports()], ["playing", ["webrtc"]]);
});

test("a channel without WebRTC gets HLS, even if WebRTC is asked for", (t) => {
  assert.deepEqual(page(t, { channel: { ...CHANNEL, webrtc: null }, chosen: "webrtc" }).transports(), ["hls"]);
});

for (const [hostname, first] of [["channel.example.org", "hls"], ["127.0.0.1.example.org", "hls"], ["127.0.0.1", "webrtc"], ["localhost", "webrtc"], ["[::1]", "webrtc"]]) {
  test(`with WebRTC only on loopback, a page from ${hostname} starts on ${first}`, (t) => {
    globalThis.location = { hostname };
    assert.deepEqual(page(t, { channel: { ...CHANNEL, webrtc: { local_only: true } } }).transports(), [first]);
  });
}

test("a browser that can play neither is told so", (t) => {
  const { state, made } = page(t, { supported: [] });
  assert.deepEqual([state, made], ["unsupported", []]);
});

test("WebRTC that does not connect gives way to HLS within two seconds, and is closed", (t) => {
  const { wait, transports, made } = page(t);
  assert.deepEqual([wait(1500).state, transports()], ["tuning", ["webrtc"]]);
  wait(500);
  assert.deepEqual([transports(), made[0].closed], [["webrtc", "hls"], true]);
});

test("WebRTC that has connected gets longer for its first picture", (t) => {
  const { wait, transports, made } = page(t);
  made[0].connected = true;
  wait(5000);
  assert.deepEqual(transports(), ["webrtc"]);
});

test("a transport that the viewer chose is tried again, once for each failure, and never given up", (t) => {
  const { wait, transports, made } = page(t, { chosen: "webrtc" });
  made[0].onFailure();
  made[0].onFailure();
  wait(1600);
  assert.deepEqual(transports(), ["webrtc", "webrtc"]);
});

test("a picture that freezes is called reconnecting, and then gets a new player", (t) => {
  const { wait, transports } = page(t, { chosen: "hls" }).wait(1000, { playing: true });
  assert.deepEqual([wait(2000).state, transports()], ["reconnecting", ["hls"]]);
  wait(6000);
  assert.deepEqual(transports(), ["hls", "hls"]);
});

test("a player whose media is still arriving is waited for, but not for ever", (t) => {
  const { wait, transports } = page(t, { chosen: "hls" });
  assert.deepEqual([wait(20_000, { loading: true }).state, transports()], ["tuning", ["hls"]]);
  wait(8000, { loading: true });
  assert.deepEqual(transports(), ["hls", "hls"]);
});

test("a hidden tab is left alone, and gets a fresh allowance when it is shown", (t) => {
  const { wait, transports } = page(t).wait(1000, { playing: true });
  document.hidden = true;
  wait(60_000);
  document.hidden = false;
  document.dispatchEvent(new Event("visibilitychange"));
  wait(1000);
  assert.deepEqual(transports(), ["webrtc"]);
});

test("only a restart of the daemon makes it join anew, and then with WebRTC again", (t) => {
  const { tuner, transports } = page(t).wait(2000);
  tuner.follow({ ...CHANNEL });
  assert.deepEqual(transports(), ["webrtc", "hls"]);
  tuner.follow({ ...CHANNEL, run: "second" });
  assert.deepEqual(transports(), ["webrtc", "hls", "webrtc"]);
});

test("when autoplay is refused it mutes first, and only then asks for a click", async (t) => {
  const { tuner, video, wait } = page(t);
  video.play = () => Promise.reject({ name: "NotAllowedError" });
  await tuner.play();
  assert.deepEqual([video.muted, wait(100).state], [true, "tuning"]);
  await tuner.play();
  assert.equal(wait(100).state, "blocked");
});

test("after a restart, WebRTC that played before gets a few more tries", (t) => {
  const { wait, tuner, made, transports } = page(t);
  wait(1000, { playing: true });
  made[0].onFailure();
  tuner.follow({ ...CHANNEL, run: "second" });
  wait(3000);
  made.at(-1).onFailure();
  assert.deepEqual([wait(2000).wait(1000, { playing: true }).state, transports()], ["playing", ["webrtc", "hls", "webrtc", "webrtc"]]);
  made.at(-1).onFailure();
  assert.equal(transports().at(-1), "hls");
});

test("a frame a second over WebRTC is no moving picture", (t) => {
  let [now, frames] = [0, 0];
  t.mock.method(performance, "now", () => now);
  const player = new WebRtcPlayer({ getVideoPlaybackQuality: () => ({ totalVideoFrames: Math.floor(frames) }) }, { onFailure() {} }, []);
  const positions = (fps) => Array.from({ length: 40 }, () => ((now += 100), (frames += fps / 10), player.position));
  assert.deepEqual([24, 1, 24].map((fps) => new Set(positions(fps).slice(15)).size), [25, 1, 25]);
});
