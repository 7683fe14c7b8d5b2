// Sound, subtitles, full screen and the choice of transport.

import { element } from "./dom.js";

const IDLE_MS = 2500;

const transportButtons = () => element("transports").querySelectorAll("button");

export function showTransports(available, inUse) {
  element("menu").hidden = available.length < 2;
  for (const button of transportButtons()) {
    const pressed = String(button.value === inUse);
    if (button.ariaPressed !== pressed) button.setAttribute("aria-pressed", pressed);
    button.toggleAttribute("hidden", !available.includes(button.value));
  }
}

function setUpMenu(menu, onTransport) {
  const close = () => {
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  };
  for (const button of transportButtons()) {
    button.addEventListener("click", () => {
      onTransport(button.value);
      close();
    });
  }
  document.addEventListener("keydown", (event) => event.key === "Escape" && close());
  for (const type of ["pointerdown", "focusin"]) {
    document.addEventListener(type, (event) => menu.contains(event.target) || (menu.open = false));
  }
}

export function setUpControls(stage, video, { onPlay, onSubtitles, onTransport }) {
  const toggleSound = () => (video.muted = !video.muted);
  const showSound = () => {
    stage.classList.toggle("muted", video.muted);
    element("sound-label").textContent = video.muted ? "Unmute" : "Mute";
  };
  const toggleFullScreen = () => {
    if (document.fullscreenElement) document.exitFullscreen();
    // The whole stage, so that the notice stays in view. An iPhone only offers the bare video.
    else if (stage.requestFullscreen) stage.requestFullscreen();
    else video.webkitEnterFullscreen?.();
  };
  let idle;
  const wake = () => {
    stage.classList.remove("idle");
    clearTimeout(idle);
    idle = setTimeout(() => stage.classList.add("idle"), IDLE_MS);
  };

  setUpMenu(element("menu"), onTransport);
  element("play").addEventListener("click", onPlay);
  element("sound").addEventListener("click", toggleSound);
  element("captions").addEventListener("click", onSubtitles);
  element("fullscreen").addEventListener("click", toggleFullScreen);
  video.addEventListener("dblclick", toggleFullScreen);
  video.addEventListener("volumechange", showSound);
  // A finger wakes the controls only once its tap is over. Any sooner, they would be there to take that tap.
  stage.addEventListener("pointermove", (event) => event.pointerType === "touch" || wake());
  stage.addEventListener("click", wake);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea")) return;
    ({ m: toggleSound, c: onSubtitles, f: toggleFullScreen })[event.key.toLowerCase()]?.();
  });
  showSound();
  wake();
}
