// The words for times, for prompts and for what is coming. It touches no DOM.

const DELAYS = {
  overdue: "taking longer than usual",
  paused: "new clips are paused",
  down: "no clips can be made just now",
  held: "the channel is on standby",
  budget: "waiting for the channel’s budget",
  review: "new clips are checked before they air",
};

export const capital = (clause) => clause.charAt(0).toUpperCase() + clause.slice(1);
const joined = (...parts) => parts.filter(Boolean).join(" · ");
// A right-to-left name would otherwise pull the numbers after it to its other side.
const isolated = (name) => name && `\u2068${name}\u2069`;

export function duration(seconds) {
  const whole = Math.round(seconds);
  const minutes = Math.round(whole / 60);
  const parts = whole < 3600 ? { min: Math.floor(whole / 60), s: whole % 60 } : { h: Math.floor(minutes / 60), min: minutes % 60 };
  const named = Object.entries(parts).filter(([, count]) => count);
  return named.map(([unit, count]) => `${count}\u00a0${unit}`).join(" ") || "0\u00a0s";
}

const about = (seconds) => `about ${duration(seconds < 90 ? seconds : 60 * Math.round(seconds / 60))}`;
const measured = (seconds) => (seconds < 59.9 ? `${seconds.toFixed(1)}\u00a0s` : duration(seconds));

function when(eta) {
  return typeof eta === "number" && `on air in ${eta < 2 ? "a moment" : about(eta)}`;
}

// `onScreen` is the input-to-screen time, which is known only if this viewer's player showed the clip's first frame.
export function promptWords({ state, position, eta_seconds: eta, delay, reason, to_air_seconds: toAir, onScreen }) {
  const outlook = DELAYS[delay] ?? when(eta);
  const hasAired = typeof toAir === "number";
  switch (state) {
    case "unknown":
      return "Asking the channel about it";
    case "forgotten":
      return "The channel no longer has a record of it";
    case "held":
      return `Held: ${reason ?? "it is being checked"}`;
    case "queued":
      return joined(position ? `${position === 1 ? "Next" : `Number ${position}`} in the queue` : "In the queue", reason, outlook);
    case "generating":
      return delay === "overdue" ? capital(outlook) : joined("Being made", outlook);
    case "ready":
      return joined("Ready", outlook);
    case "airing":
    case "aired":
      if (onScreen) return `On screen after ${measured(onScreen)}`;
      return joined(state === "airing" ? "On air" : "Aired", hasAired && `time to air: ${measured(toAir)}`);
    default:
      return `${hasAired ? "Taken off air" : "Not aired"}${reason ? `: ${reason}` : ""}`;
  }
}

// For "Your prompts", where there is room to say why something is missing.
export function ownWords(prompt) {
  const isUntimed = ["queued", "generating"].includes(prompt.state) && prompt.eta_seconds === null && !prompt.delay;
  const vote = prompt.joined && "Somebody had asked for this already, so yours joined theirs";
  return joined(vote, promptWords(prompt), isUntimed && "no estimate until a first clip has been timed");
}

const SOON_SECONDS = 15;

export function tabWords(prompts) {
  if (prompts.some(({ state }) => state === "airing")) return "▶ Your clip is on air";
  const isSoon = ({ state, eta_seconds: eta, delay }) => (typeof eta === "number" ? eta <= SOON_SECONDS : state === "ready" && !delay);
  return prompts.some(isSoon) ? "▶ Your clip is about to air" : "";
}

export function rowWords(prompt, isMine) {
  return joined(isMine ? "Yours" : isolated(prompt.author), promptWords(prompt));
}

// What holds up the next fresh clip, if anything does.
export const delayWords = ({ state }) => capital(DELAYS[state] ?? "");

export function nextWords(coming) {
  const { state, title, eta_seconds: eta } = coming;
  const stage = { ready: "Ready", generating: "Being made", preparing: "Almost ready" }[state];
  const idle = state === "opening" ? "The channel opens soon" : title ? "Not started yet" : "It will air when there is one";
  const untitled = stage || state === "overdue" ? "A new clip" : "None for now";
  return { text: title ?? untitled, detail: delayWords(coming) || joined(stage ?? idle, when(eta)) };
}

export function makingWords({ making: [job, ...others] }) {
  if (!job) return { text: "Nothing just now", detail: "" };
  const { title, elapsed_seconds: elapsed, expected_seconds: expected, overdue } = job;
  const time = `${duration(elapsed)} ${expected && elapsed <= expected ? `of ${about(expected)}` : "so far"}`;
  const detail = joined(progressWords(job.progress), overdue ? capital(DELAYS.overdue) : time, others.length && "others too");
  return { text: title ?? "A new clip", detail };
}

function progressWords(progress) {
  if (!progress) return "";
  if (progress.queued) return "Waiting for its turn";
  return progress.steps ? `Step ${progress.step} of ${progress.steps}` : `${Math.round(100 * progress.done)}% done`;
}

// `seconds` is null if waiting will not help.
export function pausedWords({ seconds }) {
  if (seconds === null) return "The channel has no budget for new clips. Prompts are closed for now.";
  return `The channel’s budget for new clips is used up. Prompts open again in ${seconds < 2 ? "a moment" : about(seconds)}.`;
}

// A title, a detail, and the fraction that is done if that is known.
export function slateWords(coming) {
  const { state, first, opening, making: [job] = [] } = coming;
  if (state === "held") return ["Please stand by", "The programme will go on here by itself."];
  if (["paused", "down", "budget", "review"].includes(state)) return ["Please stand by", `${delayWords(coming)}.`];
  if (opening) {
    const { ready_seconds: ready, needed_seconds: needed } = opening;
    const detail = `${duration(ready)} of ${duration(needed)} is made. It will start here by itself.`;
    return ["The channel opens soon", detail, ready / needed];
  }
  if (["ready", "preparing"].includes(state)) return ["Almost there", "The clip is made and about to start.", 0.98];
  const which = first ? "first" : "next";
  if (!job) return [`Waiting for the ${which} clip`, "It will start here by itself."];
  const { elapsed_seconds: elapsed, expected_seconds: expected, progress } = job;
  const title = `Making the ${which} clip`;
  if (progress) return [title, joined(progressWords(progress), `${duration(elapsed)} so far`), 0.95 * (progress.done ?? 0)];
  if (state === "overdue") return [title, `${delayWords(coming)}.`];
  if (!expected || elapsed > expected) return [title, `${duration(elapsed)} so far`];
  return [title, `${duration(elapsed)} of ${about(expected)}`, (0.95 * elapsed) / expected];
}

const TIME = { hour: "numeric", minute: "2-digit" };
const CLOCKS = [new Intl.DateTimeFormat(undefined, TIME), new Intl.DateTimeFormat(undefined, { weekday: "long", ...TIME })];

// What is on and what is next. `onScreen` is the show of this viewer's picture, which is a little behind the channel's.
export function showWords({ name, shows }, onScreen, now) {
  const next = onScreen === shows.now ? shows.next : { title: shows.now, date: null };
  if (!next) return [`On now: ${onScreen ?? name}`, ""];
  const isFarOff = next.date - now / 1000 > 20 * 3600;
  const when = next.date ? CLOCKS[+isFarOff].format(1000 * next.date) : "soon";
  return [`On now: ${onScreen ?? name}`, `Next: ${isolated(next.title ?? name)}, ${when}`];
}

export function aboutWords({ description, notice, prompts }) {
  if (description) return description;
  // An operator whose clips are not generated turns the notice off.
  return `Live ${notice ? "AI video" : "video"}${prompts.closed ? "" : ", made from viewers’ prompts"}`;
}
