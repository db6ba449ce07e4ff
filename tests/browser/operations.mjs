// Queues, workers, cron jobs and the audit; a restart under an open page; and what a viewer gets.

import assert from "node:assert/strict";
import { mkdirSync, writeFileSync } from "node:fs";
import { drover, droverJson, go, onDashboard, press, see } from "./harness.mjs";

await onDashboard(async (page) => {
  await go(page, "workers");
  const [workers, queues] = ["Workers", "Queues"].map((name) => page.getByRole("region", { name }));
  await press(workers, "Drain");
  await see(workers, "draining");
  await press(workers, "Resume");
  await see(workers, "online");
  await press(queues, "Pause");
  await see(queues, "paused");
  assert.equal(droverJson("queue", "list").queues[0].paused, true);
  await press(queues, "Resume");
  await see(queues, "open");

  await go(page, "cron");
  drover("restart");
  const work = ["--command", "echo all is $STATE", "--command-env", "STATE=well"];
  const { id } = droverJson("cron", "add", "--name", "report", "--every", "10h", ...work);
  await see(page.getByRole("table"), /in (9h 59m|10h)/);
  await press(page, "Disable");
  await see(page.getByRole("table"), "disabled");
  assert.equal(droverJson("cron", "show", id).enabled, false);
  // The page never sees the variable's value, which has to outlast both edits.
  await press(page, "Enable");
  await see(page.getByRole("table"), "idle");
  await press(page, "Run now");
  await page.locator(".strip .good").waitFor();
  await page.getByRole("link", { name: "report" }).click();
  await see(page.getByRole("region", { name: "Runs" }), "all is well");

  await go(page, "audit");
  await see(page, "No findings");
  assert.throws(() => drover("track", "--label", "orphan", "--", "kill -9 $PPID"));
  await see(page.getByRole("table"), "orphan");
  await press(page, "Dismiss");
  await see(page, "No findings");

  mkdirSync("claw/cron/runs", { recursive: true });
  writeFileSync("claw/cron/jobs.json", "[]");
  writeFileSync("claw/cron/runs/old.jsonl", JSON.stringify({ ts: 1000, jobId: "old", status: "error" }));
  drover("import", "openclaw", "claw");
  const [imported, tracked] = droverJson("tasks", "list", "--queue", "tracked").tasks;
  drover("cron", "add", "--name", "nudge", "--every", "10h", "--system-event", "hello");
  drover("cron", "run", "nudge");
  const [event] = droverJson("tasks", "list").tasks;
  for (const { taskId, runId } of [event, tracked, imported]) {
    await go(page, `tasks/${taskId}`);
    await see(page.getByRole("region", { name: "Record" }), runId);
    assert.equal(await page.getByRole("button", { name: "Retry" }).count(), 0);
  }
  await see(page.getByRole("region", { name: "Record" }), "Former idcron:old:1000");

  await go(page, `tasks/${tracked.taskId}`);
  await press(page, "Cancel");
  await press(page, "Cancel task");
  await see(page, "cancel requested");

  writeFileSync("job.yaml", "steps: [{id: a, approval: true}]");
  drover("cron", "add", "--name", "steps", "--every", "10h", "--flow", "job.yaml");
  await go(page, "cron");
  await see(page.getByRole("table"), /flow \S*job.yaml/);

  await page.evaluate(async () => (await import("./parts/actions.js")).toast("see `drover doctor`"));
  await see(page.locator(".toasts code"), /^drover doctor$/);

  await page.goto(drover("ui", "--viewer"));
  await see(page, "Live, read-only");
  await go(page, "workers");
  await see(queues, "open");
  assert.equal(await page.locator("main button").count(), 0);

  drover("token", "revoke", "ui-viewer");
  await see(page, "has been revoked");
  await page.getByLabel("Token").fill(drover("ui"));
  await press(page, "Sign in");
  await queues.getByRole("button", { name: "Pause" }).first().waitFor();
});
