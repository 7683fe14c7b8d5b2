// The as-run log, the clips, the actions and the bans, searched and paged.

import { explain, get, request } from "./api.js";
import { element, fill, tabs } from "./dom.js";
import { Feed } from "./feed.js";
import { redraw } from "./guard.js";
import { List } from "./list.js";
import { notify } from "./notices.js";
import { actionRow, asRunRow, banRow, clipRow } from "./record-rows.js";

const PAGE = 50;
const MOST_PAGES_BACK = 1000;
const TYPING_MS = 250;
const READ_SECONDS = 15;

/** Each reads the page that begins at `from`, and gives its `entries`, where the `next` begins, and perhaps a `total`. */
const VIEWS = {
  "as-run": { read: (q, from) => readLog("as-run", "items", q, from), row: asRunRow, isLog: true },
  clips: { read: (q, from) => readClips({ q }, from), row: clipRow },
  withheld: { read: (q, from) => readClips({ q, kind: "withheld" }, from), row: clipRow },
  actions: { read: (q, from) => readLog("actions", "actions", q, from), row: actionRow, isLog: true },
  bans: { read: readBans, row: banRow },
};

const view = tabs("records", () => turnTo([]));
const list = new List("record-rows", {
  row: (entry) => VIEWS[view()].row(entry),
  // An entry that newer ones push off a log's page is as true as before.
  departed: (entry) => (VIEWS[view()].isLog ? entry : { ...entry, gone: true }),
});
/** Where each page after the first began, up to the one that is shown. */
let starts = [];
let next;
let search = "";
let withheldCount = 0;
let typing;

export const recordFeed = new Feed({
  read: () => VIEWS[view()].read(search, starts.at(-1)),
  show,
  seconds: () => (search && VIEWS[view()].isLog ? 30 : 3), // Searching a log can mean reading all of it.
});

function query(path, parameters) {
  const given = Object.entries(parameters).filter(([, value]) => value);
  return get(`${path}?${new URLSearchParams(given)}`, READ_SECONDS);
}

async function readLog(path, field, q, before) {
  const rows = (await query(path, { q, before, limit: PAGE + 1 }))[field];
  return { entries: rows.slice(0, PAGE), next: rows.length > PAGE && rows[PAGE - 1].id };
}

const counted = (entries, total, offset) => ({ entries, total, offset, next: offset + PAGE < total && offset + PAGE });

async function readClips(filters, offset = 0) {
  const { clips, total } = await query("clips", { ...filters, order: "newest", offset, limit: PAGE });
  return counted(clips, total, offset);
}

/** The daemon gives every ban at once. */
async function readBans(q, offset = 0) {
  const matches = ({ id, author, text }) => [id, author, text].join(" ").toLowerCase().includes(q.toLowerCase());
  const bans = (await get("bans")).bans.filter(matches).sort((a, b) => b.time - a.time);
  return counted(bans.slice(offset, offset + PAGE), bans.length, offset);
}

function show(page) {
  const { entries, total, offset } = page;
  list.show(entries, !entries.length && (search ? "Nothing matches." : "Nothing here."));
  showPager(page.next, entries.length > 0 && (total ? `${offset + 1}–${offset + entries.length} of ${total}` : `Page ${starts.length + 1}`));
}

function showPager(nextStart, position) {
  next = nextStart;
  fill(element("page"), position);
  element("newer").setAttribute("aria-disabled", !starts.length);
  element("older").setAttribute("aria-disabled", !next);
}

export function showWithheldCount({ reruns: { withheld } }) {
  fill(element("withheld-count"), withheld > 0 && ` ${withheld}`);
  const changed = withheld !== withheldCount;
  withheldCount = withheld;
  if (changed) recordFeed.refresh();
}

function turnTo(newStarts) {
  starts = newStarts.slice(-MOST_PAGES_BACK);
  redraw(() => (list.clear("Loading…"), showPager()));
  recordFeed.refresh();
}

async function exportAsRun() {
  const href = URL.createObjectURL(await (await request("GET", "as-run.csv", { seconds: 300 })).blob());
  Object.assign(document.createElement("a"), { href, download: "as-run.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

element("newer").onclick = () => starts.length && turnTo(starts.slice(0, -1));
element("older").onclick = () => next && turnTo([...starts, next]);
element("export").onclick = () => exportAsRun().catch((error) => notify("failed", `Not exported: ${explain(error)}.`));
element("filter").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => {
    search = element("filter").value.trim();
    turnTo([]);
  }, TYPING_MS);
};
