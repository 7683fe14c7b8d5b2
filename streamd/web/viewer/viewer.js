// The viewer page: ties the picture, the programme and the controls together.

import { followChannel } from "./channel.js";
import { noteSeen, setUpClipDialogs } from "./clip-dialogs.js";
import { showComing, showComingUnknown } from "./coming.js";
import { setUpControls, showTransports } from "./controls.js";
import { Heartbeat } from "./heartbeat.js";
import { HlsPlayer } from "./hls-player.js";
import { showLikes } from "./likes.js";
import { showChannel, showItem, showState } from "./now-showing.js";
import { Prompts } from "./prompts.js";
import { Reporter } from "./reporter.js";
import { showSubtitles, toggleSubtitles } from "./subtitles.js";
import { Tuner } from "./tuner.js";
import { WebRtcPlayer } from "./webrtc-player.js";

const PLAYERS = { hls: HlsPlayer, webrtc: WebRtcPlayer };
const video = document.getElementById("video");
const query = new URLSearchParams(location.search);
const isEmbedded = document.body.classList.contains("embed");
const heartbeat = new Heartbeat();
const prompts = new Prompts();
const reporter = new Reporter((prompt, seconds) => prompts.onScreen(prompt, seconds));
let channel = null;
let tuner = null;
let playing = false;

function onState(state) {
  playing = state === "playing";
  showState(state);
  // No frame will come to say what is on.
  if (state === "blocked" && channel.programme.length) show(channel.programme.at(-1));
  if (!tuner) return;
  showTransports(tuner.available, tuner.transport);
  beat();
}

function show(item) {
  showItem(channel, item, prompts.madeByMe(item.made_for));
  showLikes(item);
}

function beat() {
  heartbeat.update(playing && !video.paused ? tuner.transport : null, channel.heartbeat);
}

// Titles follow the frame on this viewer's screen, not the wall clock.
function onFrame(frame) {
  if (!tuner?.tuning) return;
  const place = tuner.placeOf(frame);
  if (place) {
    show(place.item);
    showSubtitles(place);
    noteSeen(channel, place, video);
  }
  const wanted = (prompt) => heartbeat.isSampled(channel.heartbeat) || (prompt && prompts.isMine(prompt));
  reporter.frame(tuner.tuning, place, wanted);
}

setUpControls(document.getElementById("stage"), video, {
  onPlay: () => tuner.play(),
  onSubtitles: toggleSubtitles,
  onTransport: (transport) => tuner.choose(transport),
});

setUpClipDialogs();
// A browser source in OBS has nobody to press its buttons. Where sound may not start by itself, the tuner mutes it again.
if (window.obsstudio || query.get("muted") === "0") video.muted = false;
document.body.classList.toggle("no-controls", Boolean(window.obsstudio) || query.get("controls") === "0");

function onChannel(latest) {
  const hasRestarted = channel !== null && latest.run !== channel.run;
  channel = latest;
  tuner ??= new Tuner(PLAYERS, video, channel, query.get("transport"), onState);
  tuner.follow(channel);
  beat();
  if (!isEmbedded) {
    showComing(channel.coming);
    prompts.show(channel.prompts, hasRestarted);
  }
  showChannel(channel, isEmbedded ? "" : prompts.tabNews);
}

function onUnreachable() {
  if (isEmbedded) return;
  showComingUnknown();
  prompts.showUnreachable();
}

followChannel(onChannel, onUnreachable);

if (video.requestVideoFrameCallback) {
  video.requestVideoFrameCallback(function again(_, frame) {
    video.requestVideoFrameCallback(again);
    onFrame(frame);
  });
} else {
  video.addEventListener("timeupdate", () => onFrame({ mediaTime: video.currentTime }));
}
