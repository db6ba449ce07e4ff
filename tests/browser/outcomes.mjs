// Retries go through the owner of the work, and a retry or a cancel that did nothing says so.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import {
  closeWarning,
  drover,
  droverJson,
  expectFailure,
  go,
  onDashboard,
  press,
  see,
  seeStatus,
  waitForToast,
} from "./harness.mjs";

await onDashboard(async (page) => {
  const countRetryButtons = () => page.getByRole("button", { name: "Retry" }).count();
  const steps = [
    { id: "confirm", approval: "Deploy?" },
    { id: "deploy", run: "true" },
    { id: "verify", run: "test -e fixed" },
    { id: "close", approval: "Close?" },
  ];
  writeFileSync("flow.json", JSON.stringify({ steps }));
  drover("flow", "run", "flow.json");
  expectFailure("flow", "approve", "f1", "--wait");
  await go(page, "tasks/1");
  await see(page, "This task is step deploy of flow f1. A step that succeeded does not run again.");
  assert.equal(await countRetryButtons(), 0);
  await go(page, "tasks/2");
  await see(page, "This task is step verify of flow f1. Only a retry of the flow can run it again.");
  assert.equal(await countRetryButtons(), 0);
  await page.locator(".notice").getByRole("link", { name: "f1" }).click();
  writeFileSync("fixed", "");
  await press(page, "Retry");
  await waitForToast(page, "Flow f1 was retried");
  await see(page, "Close?");
  const stepIds = droverJson("tasks", "list").tasks.map((task) => task.sourceId);
  assert.deepEqual(stepIds, ["verify", "verify", "deploy"]);

  await press(page, "Cancel");
  drover("flow", "approve", "f1", "--wait");
  await press(page, "Cancel flow");
  await closeWarning(page, "Flow f1 was not cancelled: it had already ended: succeeded");

  await go(page, "tasks/2");
  await see(page, "This task was retried by #3");
  await page.getByRole("region", { name: "Record" }).getByRole("link", { name: "#3" }).click();
  await seeStatus(page, "succeeded");

  const active = drover("submit", "--", "until [ -e done ]; do sleep 0.05; done");
  await go(page, `tasks/${active}`);
  await press(page, "Cancel");
  writeFileSync("done", "");
  drover("wait", active);
  await press(page, "Cancel task");
  await closeWarning(page, `Task ${active} was not cancelled: it had already ended: succeeded`);

  const failed = drover("submit", "--unique", "report", "--", "false");
  expectFailure("wait", failed);
  const holder = drover("submit", "--unique", "report", "--delay", "1h", "--", "false");
  await go(page, `tasks/${failed}`);
  await seeStatus(page, "failed");
  await press(page, "Retry");
  await closeWarning(page, `Task ${failed} was not retried: #${holder} is active with the same unique key`);

  const turn = drover("spawn", "--session", "ops", "error no quota");
  expectFailure("wait", turn);
  await go(page, `flows/t${turn}`);
  await see(page.locator(".crumbs"), `t${turn}`);
  await press(page, "Retry");
  await waitForToast(page, `Flow t${turn} was retried`);
  assert.equal(droverJson("tasks", "list").tasks[0].retryOf, turn);
});
