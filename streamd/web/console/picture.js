// The picture on air, from the admin port's own HLS routes, in the smallest rendition.

import { authorization } from "./api.js";
import { element } from "./dom.js";

const COVER_MS = 2000;
const RESTART_MS = 6000;
const MOST_SECONDS_BEHIND = 10;
const video = element("picture");
let player;
let [started, moved, position] = [0, 0, 0];

/** Call it often: it starts the player, covers a picture that has stopped, and replaces a player that is stuck or behind. */
export function keepPicture() {
  const now = Date.now();
  if (player && video.currentTime !== position && video.readyState >= video.HAVE_CURRENT_DATA) [moved, position] = [now, video.currentTime];
  element("no-picture").hidden = now - moved < COVER_MS;
  const stuck = now - Math.max(started, moved) > RESTART_MS;
  const behind = now - started > RESTART_MS && player?.latency > MOST_SECONDS_BEHIND;
  if (window.Hls?.isSupported() && (!player || stuck || behind)) start();
}

function start() {
  stopPicture();
  started = Date.now();
  const xhrSetup = (xhr, url) => (xhr.open("GET", url), xhr.setRequestHeader("Authorization", authorization()));
  // With its worker, hls.js can pass over parts on a slow CPU.
  player = new Hls({ xhrSetup, enableWorker: false, startLevel: 0, backBufferLength: 10, maxLiveSyncPlaybackRate: 1.2 });
  player.on(Hls.Events.MANIFEST_PARSED, () => ((player.loadLevel = 0), video.play().catch(() => {})));
  player.loadSource("hls/live.m3u8");
  player.attachMedia(video);
}

export function stopPicture() {
  player?.destroy();
  [player, moved, position] = [undefined, 0, 0];
  element("no-picture").hidden = false;
}
