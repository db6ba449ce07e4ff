// The limits, timeouts and warnings of queues and jobs, and names that are typed with a trailing space.

import assert from "node:assert/strict";
import { mkdirSync, rmdirSync, writeFileSync } from "node:fs";
import { closeWarning, drover, droverJson, go, onDashboard, press, see, seeStatus } from "./harness.mjs";

await onDashboard(async (page) => {
  await press(page, "New task");
  await page.getByLabel("Command").fill("true");
  await page.getByLabel("Queue", { exact: true }).fill("builds ");
  await page.getByLabel("Directory").fill(`${process.cwd()} `);
  await press(page, "Submit");
  await see(page.getByRole("dialog"), "ends with white space");
  await page.getByLabel("Directory").fill(" ");
  await press(page, "Submit");
  await seeStatus(page, "succeeded");
  assert.equal(droverJson("tasks", "show", "1").queue, "builds");

  drover("queue", "limit", "builds", "5");
  await go(page, "workers");
  await see(page.getByRole("region", { name: "Queues" }), "5 (overrides 2 of config.toml)");
  await see(page.getByRole("region", { name: "Workers" }), "all unreserved");

  const addJob = (name, ...flags) => drover("cron", "add", "--name", name, "--every", "10h", ...flags);
  const definition = page.getByRole("region", { name: "Definition" });
  writeFileSync("job.yaml", "steps: [{id: a, run: 'true'}]");
  addJob("steps", "--flow", "job.yaml", "--timeout", "90s");
  await go(page, "cron/steps");
  await see(definition, "Timeout1m 30s");

  drover("queue", "pause", "cron");
  addJob("report", "--command", "true", "--overlap", "replace");
  await go(page, "cron/report");
  await see(definition, "Timeoutnone");
  for (let count = 0; count < 2; count++) drover("cron", "run", "report");
  await see(page.getByRole("row", { name: "skipped" }), "replaced by the job's next run");
  await seeStatus(page, "queued");
  assert.equal(await page.locator("main .notice.bad").count(), 0);

  mkdirSync("removed");
  addJob("orphan", "--command", "true", "--workdir", "removed", "--disabled");
  rmdirSync("removed");
  await go(page, "cron/orphan");
  await press(page, "Enable");
  await closeWarning(page, "orphan: no worker that is online has the directory");
});
