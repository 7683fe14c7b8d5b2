// The open alerts, the routes that they take, and a test of each route.

import { Refusal, request } from "./api.js";
import { element, facts, fill, html, light, tag } from "./dom.js";
import { count, duration, moment } from "./format.js";
import { redraw } from "./guard.js";

const TEST_SECONDS = 60;
const SEVERITIES = { ticket: "pages and tickets", page: "pages only" };
let testing = false;

export function showAlerts({ alerts: { routes, open, heartbeat } }) {
  fill(element("alerts"),
    open.map(({ severity, summary, seconds, clearing }) =>
      html("li", {}, tag(severity), html("div", {}, html("p", {}, summary),
        facts(clearing ? "its cause has gone, and it ends within a minute" : `for ${duration(Math.round(seconds))}`)))),
    // No green light: a route that has had nothing to send is not known to work.
    routes.map(({ name, least_severity: least, problem, unsent }) =>
      html("li", {}, light(problem && "bad"),
        html("div", {}, html("b", {}, name), facts(SEVERITIES[least], unsent > 0 && `${count(unsent, "alert")} unsent`), problem && html("p.bad", {}, problem)))),
    heartbeat && html("li", {}, light(heartbeat.problem ? "bad" : heartbeat.seconds_ago !== null && "good"),
      html("div", {}, html("b", {}, "heartbeat"), facts(heartbeat.seconds_ago === null ? "none taken yet" : `taken ${duration(Math.round(heartbeat.seconds_ago))} ago`),
        heartbeat.problem && html("p.bad", {}, heartbeat.problem))),
    !routes.length && html("li.dim", {}, "No webhook or notification route is set."));
}

const report = (...content) => redraw(() => fill(element("alert-test"), content));

element("test-alerts").onclick = async () => {
  if (testing) return;
  testing = true;
  report(html("p.dim", {}, "Trying every route…"));
  try {
    const { routes } = await (await request("POST", "alerts/test", { seconds: TEST_SECONDS })).json();
    report(html("p.dim", {}, `Tested at ${moment(Date.now() / 1000)}`), routes.map(({ name, ok, answer }) =>
      html("p", {}, html(ok ? "b.good" : "b.bad", {}, `${name} ${ok ? "passed" : "failed"}`), `: ${answer}`)));
  } catch (error) {
    report(error instanceof Refusal ? html("p.bad", {}, `Not tested: ${error.message}.`)
      : html("p.warn", {}, "Unknown: streamd did not answer, and may have sent the test."));
  }
  testing = false;
};
