// The words around the picture. Everything from the server is set as text, never as markup.

const KINDS = {
  fresh: ["Fresh", "On air for the first time"],
  rerun: ["Rerun", "Shown until there is something new"],
  slate: ["Standby", "The channel is live"],
};

const element = (id) => document.getElementById(id);

function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

function clock(seconds) {
  return `${Math.floor(seconds / 60)}:${String(Math.floor(seconds % 60)).padStart(2, "0")}`;
}

export function showChannel(channel) {
  setText("channel-name", channel.name);
  document.title = `${channel.name} · live`;
  document.documentElement.style.setProperty("--aspect", channel.width / channel.height);
}

export function showItem(channel, item) {
  const notice = [channel.notice, channel.model].filter(Boolean).join(" · ");
  setText("notice", item.rehearsal ? "Rehearsal" : notice);
  element("notice").hidden = !element("notice").textContent;
  const [label, note] = KINDS[item.kind];
  setText("kind", label);
  setText("kind-note", item.rehearsal ? `A rehearsal. Real clips are marked “${notice}”.` : note);
  element("kind").dataset.kind = item.kind;
  element("kind").hidden = false;
  element("progress").hidden = item.kind !== "slate";
  if (item.kind === "slate") showProgress(channel.next_clip);
  else setText("title", item.title);
}

function showProgress(next) {
  const [title, detail, done] = describe(next);
  setText("title", title);
  setText("progress-text", detail);
  if (done === undefined) element("bar").removeAttribute("aria-valuenow");
  else element("bar").setAttribute("aria-valuenow", Math.round(100 * done));
  element("bar").style.setProperty("--done", `${100 * (done ?? 0)}%`);
}

function describe(next) {
  if (!next || next.stage === "preparing") return ["Almost there", "The clip is made and about to start.", 0.98];
  if (next.stage === "held") return ["Please stand by", "The programme will go on here by itself."];
  if (next.stage === "opening") {
    const { ready_seconds: ready, needed_seconds: needed } = next;
    return ["The channel opens soon", `${clock(ready)} of ${clock(needed)} is made. It will start here by itself.`, ready / needed];
  }
  const which = next.first ? "first" : "next";
  if (next.stage === "waiting") return [`Waiting for the ${which} clip`, "It will start here by itself."];
  const { elapsed_seconds: elapsed, expected_seconds: expected } = next;
  const title = `Making the ${which} clip`;
  if (!expected) return [title, `${clock(elapsed)} so far. This can take up to about nine minutes.`];
  if (elapsed > expected) return [title, `${clock(elapsed)} so far, which is longer than usual.`];
  return [title, `${clock(elapsed)} of about ${clock(expected)}`, (0.95 * elapsed) / expected];
}

export function showState(state) {
  const trouble = {
    tuning: "Tuning in",
    reconnecting: "The signal dropped. Reconnecting",
    unsupported: "This browser cannot play H.264 video. Try another, or open hls/live.m3u8 in a player.",
  }[state];
  element("trouble").hidden = !trouble;
  setText("trouble-text", trouble ?? "");
  element("play").hidden = state !== "blocked";
  element("signal").classList.toggle("live", state === "playing");
  setText("signal", { playing: "Live", reconnecting: "Reconnecting", tuning: "Connecting" }[state] ?? "Not playing");
}
