// The viewer page: ties the picture, the programme and the controls together.

import { followChannel } from "./channel.js";
import { setUpControls } from "./controls.js";
import { showChannel, showItem, showState } from "./now-showing.js";
import { Tuner } from "./tuner.js";

const video = document.getElementById("video");
const tuner = new Tuner(video, showState);
let channel = null;

setUpControls(document.getElementById("stage"), video);
document.getElementById("play").addEventListener("click", () => tuner.play());

followChannel((latest) => {
  // The daemon has restarted: joining anew is quicker than waiting for the player to find that out.
  if (channel && channel.run !== latest.run) tuner.retune();
  channel = latest;
  showChannel(channel);
});

// Titles follow the frame on this viewer's screen, not the wall clock.
function onFrame(frame) {
  const item = channel && tuner.itemAt(channel, frame);
  if (item) showItem(channel, item);
}

if (video.requestVideoFrameCallback) {
  video.requestVideoFrameCallback(function again(_, frame) {
    video.requestVideoFrameCallback(again);
    onFrame(frame);
  });
} else {
  video.addEventListener("timeupdate", () => onFrame({ mediaTime: video.currentTime }));
}
