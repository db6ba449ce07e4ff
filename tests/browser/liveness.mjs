// The page warns when its gateway stops answering, and recovers without a reload.

import assert from "node:assert/strict";
import { drover, droverJson, go, onDashboard, press, see, waitForToast } from "./harness.mjs";

await onDashboard(async (page) => {
  const [connection, alert] = [page.locator(".connection"), page.locator("main").getByRole("alert")];
  drover("cron", "add", "--name", "report", "--every", "10h", "--command", "true");
  await go(page, "cron");
  await see(page.getByRole("table"), "report");

  const { pid } = droverJson("status").gateway;
  process.kill(pid, "SIGSTOP");
  try {
    await see(connection, "Reconnecting");
    await see(alert, "The gateway does not answer. Trying again. This page was last updated");
    await press(page, "Run now");
    await waitForToast(page, "The outcome of the run of job report is unknown");
  } finally {
    process.kill(pid, "SIGCONT");
  }
  await see(connection, "Live");
  await press(page, "Repeat");
  await waitForToast(page, "The run of report is task #1");
  assert.equal(droverJson("tasks", "list").tasks.length, 1);

  // The gateway is restarted at once, so an observer records the states in between.
  await connection.evaluate((element) => {
    globalThis.states = [];
    const recordState = () => states.push(element.textContent);
    new MutationObserver(recordState).observe(element, { characterData: true, subtree: true });
  });
  process.kill(pid, "SIGKILL");
  await page.waitForFunction(() => states.includes("Reconnecting") && states.at(-1) === "Live");

  // The stream is open, and a read gets no reply.
  const blocked = Promise.withResolvers();
  await page.route("**/api/gateway.status", (route) => blocked.promise.then(() => route.continue()));
  drover("cron", "disable", "report");
  await see(connection, "Out of date");
  await see(alert, "The gateway is slow to answer");
  blocked.resolve();
  await see(page.getByRole("table"), "disabled");
  await see(connection, "Live");
});
