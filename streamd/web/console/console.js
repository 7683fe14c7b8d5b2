// Signing in, polling, and the controls.

import { SignedOut, get, request, token } from "./api.js";
import { showChart } from "./chart.js";
import { duration, element, tabs, timeOfDay } from "./dom.js";
import { showGlance, showVerdict } from "./glance.js";
import { showPanels } from "./panels.js";
import { keepPicture, stopPicture } from "./picture.js";
import { showPrompts, showRecords, showSettings } from "./lists.js";

const POLL_MS = 1000;
const SLOW_POLLS = 5;
const span = tabs("spans", () => refresh(true));
const records = tabs("records", () => refresh(true));
let slateHeld = false;
let latestRefresh = 0;
let toastTimer;

async function refresh(everything) {
  const mine = ++latestRefresh;
  try {
    const paths = ["status", "prompts", "settings"];
    if (everything) paths.push(`history?seconds=${span()}`, `${records()}?limit=200`);
    const [status, prompts, settings, history, recorded] = await Promise.all(paths.map(get));
    if (mine !== latestRefresh && !everything) return;
    showPage("console");
    showHeader(status);
    showGlance(status);
    showPanels(status);
    showPrompts(prompts.prompts);
    showSettings(status, settings);
    keepPicture();
    if (everything) showChart(history, +span());
    if (everything) showRecords(recorded, element("filter").value);
  } catch (error) {
    if (error instanceof SignedOut) return signOut(token.get() ? "That is not this channel's token." : "");
    showPage("console");
    document.body.classList.add("stale");
    showVerdict({ level: "incident", summary: "streamd does not answer.", cause: "What you see below is out of date.",
      action: "Check that the daemon runs. This page reconnects by itself." });
  }
}

function showPage(id) {
  for (const page of ["console", "sign-in"]) element(page).hidden = page !== id;
  document.body.classList.remove("stale");
}

function showHeader(status) {
  slateHeld = status.slate_held;
  document.title = `${status.verdict.level === "ok" ? "" : `[${status.verdict.level}] `}${status.channel} · console`;
  element("channel").textContent = status.channel;
  element("uptime").textContent = `up ${duration(Math.round(status.uptime_seconds))}`;
  element("clock").textContent = timeOfDay(Date.now() / 1000);
  element("slate").textContent = slateHeld ? "Back to the programme" : "Cut to slate";
  element("slate").className = slateHeld ? "primary" : "danger";
}

function signOut(message) {
  token.forget();
  stopPicture();
  showPage("sign-in");
  element("sign-in-error").textContent = message;
}

function toast(message) {
  Object.assign(element("toast"), { textContent: message, hidden: false });
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element("toast").hidden = true), 8000);
}

async function act(method, path, body) {
  let done = false;
  try {
    const answer = await (await request(method, path, typeof body === "object" ? JSON.stringify(body) : body)).json();
    if (answer.saved === false) toast("Done, but the disk takes no writes, so a restart would forget it.");
    done = true;
  } catch (error) {
    toast(`Not done: ${error.message}`);
  }
  refresh(true);
  return done;
}

async function exportAsRun() {
  const href = URL.createObjectURL(await (await request("GET", "as-run.csv", undefined, 300)).blob());
  Object.assign(document.createElement("a"), { href, download: "as-run.csv" }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

function onSubmit(form, field, handle) {
  element(form).onsubmit = async (event) => {
    event.preventDefault();
    if (await handle(element(field).value.trim())) element(field).value = "";
  };
}

const change = (section, key, value) => act("PATCH", "settings", { [section]: { [key]: value } });
onSubmit("sign-in", "token", (typed) => (token.set(typed), refresh(true)));
onSubmit("ask", "idea", (text) => act("POST", "prompts", { text }));
onSubmit("set-target", "target", (seconds) => change("buffer", "target_seconds", +seconds));
onSubmit("set-share", "share", (share) => change("buffer", "expected_fresh_share", share / 100));
element("auto").onclick = () => change("buffer", "target_seconds", "auto");
element("share-auto").onclick = () => change("buffer", "expected_fresh_share", "auto");
element("approval").onchange = (event) => change("prompts", "approval", event.target.checked);
element("slate").onclick = (event) => event.detail < 2 && act("POST", "slate", { on: !slateHeld }); // A double click is one.
element("sign-out").onclick = () => signOut("");
element("export").onclick = () => exportAsRun().catch((error) => toast(`Not exported: ${error.message}`));
element("filter").oninput = () => refresh(true);
addEventListener("click", (event) => {
  const { method, path, body, question } = event.target.closest("[data-method]")?.dataset ?? {};
  if (method && event.detail < 2 && (!question || confirm(question))) act(method, path, body);
});

if (!token.get()) signOut("");
for (let polls = 0; ; polls++) {
  if (token.get()) await refresh(polls % SLOW_POLLS === 0);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
