// Numbers, times and users' text, as the operator reads them.

const QUOTED_CHARACTERS = 80;
const CLOCK = new Intl.DateTimeFormat([], { timeStyle: "medium", hourCycle: "h23" });
const CALENDAR = new Intl.DateTimeFormat([], { day: "numeric", month: "short" });

export function duration(seconds) {
  if (seconds < 120) return `${seconds.toFixed(seconds < 10 && seconds % 1 ? 1 : 0)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return seconds < 172800 ? `${Math.round(seconds / 3600)} h` : `${Math.round(seconds / 86400)} days`;
}

/** Without the noise of binary arithmetic, in which 0.7 / 100 is 0.006999999999999999. */
export const decimal = (value) => (typeof value === "number" ? +value.toPrecision(12) : value);

export const percent = (share) => `${share < 0.1 ? +(100 * share).toPrecision(2) : +(100 * share).toFixed(share > 0.99 ? 1 : 0)}%`;
export const money = (amount) => (amount >= 0.001 && amount < 0.1 ? `${+amount.toPrecision(2)}` : amount.toFixed(2));
export const count = (number, noun, plural = `${noun}s`) => `${number} ${number === 1 ? noun : plural}`;
export const megabytes = (bytes) => `${Math.ceil(bytes / 1e5) / 10} MB`;
export const slowed = (stretch) => stretch > 1 && `slowed ${stretch.toFixed(2)}×`;
export const partOf = (part) => part && `clip ${part[0]} of ${part[1]}`;
export const timeOfDay = (seconds) => CLOCK.format(1000 * seconds);

/** With the day, unless it is today. */
export function moment(seconds) {
  const today = new Date(1000 * seconds).toDateString() === new Date().toDateString();
  return today ? timeOfDay(seconds) : `${CALENDAR.format(1000 * seconds)} ${timeOfDay(seconds)}`;
}

/** Short, and isolated so that right-to-left text cannot reorder the sentence around it. */
export function quoted(text) {
  const characters = [...(text ?? "").replace(/[\u202a-\u202e\u2066-\u2069]/g, "")];
  return `“\u2068${characters.slice(0, QUOTED_CHARACTERS).join("")}${characters.length > QUOTED_CHARACTERS ? "…" : ""}\u2069”`;
}

const HELD = { unchecked: "not checked yet", approval: "waits for approval", trial: "a trial", flagged: "flagged", dud: "a dud", withdrawn: "withdrawn before it passed" };

export const heldWords = ({ held, flags }) => `${HELD[held]}${flags.length ? ` ${held === "dud" ? "with" : "for"} ${flags.join(", ")}` : ""}`;
