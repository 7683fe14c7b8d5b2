// Sound and full screen, by button and by key.

const IDLE_MS = 2500;
const element = (id) => document.getElementById(id);

export function setUpControls(stage, video) {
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

  element("sound").addEventListener("click", toggleSound);
  element("fullscreen").addEventListener("click", toggleFullScreen);
  video.addEventListener("dblclick", toggleFullScreen);
  video.addEventListener("volumechange", showSound);
  stage.addEventListener("pointermove", wake);
  stage.addEventListener("pointerdown", wake);
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.closest("input, textarea")) return;
    ({ m: toggleSound, f: toggleFullScreen })[event.key.toLowerCase()]?.();
  });
  showSound();
  wake();
}
