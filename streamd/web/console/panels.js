// Generators, latency by stage, and outputs.

import { drain } from "./commands.js";
import { button, controls, element, facts, fill, html, light } from "./dom.js";
import { count, duration, moment } from "./format.js";

const STAGES = {
  prompts: { waiting: "In the queue", generating: "Generating", preparing: "Preparing", waiting_for_air: "Waiting for air", delivery: "Delivery" },
  jobs: { generating: "Generating", fetching: "Fetching", waiting: "Waiting for a worker", preparing: "Preparing" },
};

export function showPanels(status) {
  fill(element("generators"), status.generators.map(generatorRow), status.restarts.toReversed().map(restartRow));
  showLatency(status.latency);
  showOutputs(status);
}

function generatorRow(generator) {
  const { name, up, drained, overdue, supply, generation_seconds: seconds } = generator;
  const activity = drained && generator.state === "busy" ? "draining" : generator.state.replace("_", " ");
  const state = up === false ? "down" : overdue ? "overdue" : activity;
  const faulty = up === false || overdue;
  const retries = Object.values(generator.retries).reduce((sum, each) => sum + each, 0);
  return html("li", { "data-key": name }, light(faulty ? "bad" : up && !drained && "good"),
    html("div", {}, html("p", {}, html("b", {}, name), " ", html(faulty ? "span.bad" : "span", {}, state), faulty && drained && ", drained"),
      facts(seconds !== null && `${faulty ? "usually " : ""}${duration(seconds)} a job`, generator.sizes.length > 1 && generator.size,
        !faulty && supply !== null && `${supply.toFixed(2)}×`,
        count(generator.clips, "clip"), count(retries, "retry", "retries")),
      up === false && html("p.bad", {}, generator.last_error)),
    controls(button(drain(name, !drained))));
}

function restartRow({ generator, way, time, cause, helped, outcome }) {
  return html("li", {}, light(helped ? "good" : helped === false && "bad"),
    html("div", {}, html("p", {}, `${way === "reload" ? "Loaded again" : "Restarted"}: ${generator}`),
      facts(moment(time), outcome ?? "no clip yet"), html("p.dim", {}, cause)));
}

function showLatency({ prompts, jobs }) {
  const totals = [["input_to_air", "Input-to-air"], ["input_to_screen", "to screen"]].filter(([key]) => key in prompts);
  fill(element("latency"),
    bars("Any job", STAGES.jobs, jobs),
    bars(totals.map(([key, label]) => `${label} ${duration(prompts[key])}`).join(", ") || "Input-to-air", STAGES.prompts, prompts));
}

function bars(title, labels, medians) {
  const stages = Object.keys(labels).filter((stage) => stage in medians);
  return html("div.stages", {}, html("p", {}, html("b", {}, title)),
    html("div.bar", {}, stages.map((stage) => html(`i.${stage}`, { style: `flex-grow:${1000 * medians[stage]}` }))),
    html("p.dim", {}, stages.length ? stages.map((stage) => html("span", {}, html(`i.${stage}`), `${labels[stage]} ${duration(medians[stage])}`)) : "Nothing measured yet"));
}

function showOutputs(status) {
  const row = (name, up, note) => html("li", {}, light(up ? "good" : "bad"), html("div", {}, html("b", {}, name)), html("span.dim", {}, note));
  const { webrtc, mqtt_up: mqtt, disk_free_bytes: free } = status;
  fill(element("outputs"),
    row("HLS", true, `${count(status.viewers.hls, "viewer")}, ${count(status.late_gops, "late GOP")}`),
    webrtc && row("WebRTC", webrtc.processes > 0, webrtc.processes > 0 ? count(webrtc.sessions, "session") : "down"),
    status.push.map(({ name, up, reconnects }) => row(`Push to ${name}`, up, `${up ? "" : "down, "}${count(reconnects, "reconnect")}`)),
    mqtt !== null && row("MQTT", mqtt, mqtt ? "connected" : "down"),
    status.chat.map(({ name, state, messages }) =>
      row(name, state === "connected", `${state.replaceAll("_", " ")}, ${count(messages.prompt, "prompt")}, ${count(messages.vote, "vote")}`)),
    row("Disk", free > 1e9, free === null ? "not known" : `${(free / 1e9).toFixed(1)} GB free`),
    status.problems.map((problem) => html("li.bad", {}, problem)),
    status.warnings.map((warning) => html("li.warn", {}, warning)));
}
