// A request whose reply is lost has an unknown outcome, and its repeat starts no second run.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import {
  closeWarning,
  dropNextReply,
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

const countTasks = () => droverJson("tasks", "list").tasks.length;
const replyWithTimeout = (route) =>
  route.fulfill({ status: 504, json: { error: { code: "timeout", message: "the result cannot be read" } } });

await onDashboard(async (page) => {
  const dialog = page.getByRole("dialog");
  const submitWithoutReply = async (command) => {
    await go(page, "tasks");
    await dropNextReply(page, "task.submit");
    await press(page, "New task");
    await dialog.getByLabel("Command").fill(command);
    await press(dialog, "Submit");
    await see(dialog, "The outcome of the submit is unknown");
  };
  await submitWithoutReply("false");
  await dialog.getByLabel("Label").fill("Changed");
  await press(dialog, "Submit");
  await closeWarning(page, "No new task was created: an earlier submit created #1. Its label is unchanged.");
  assert.equal(countTasks(), 1);

  await seeStatus(page, "failed");
  await dropNextReply(page, "task.retry");
  await press(page, "Retry");
  await waitForToast(page, "The outcome of the retry of task 1 is unknown");
  expectFailure("wait", "2");
  await see(page, "This task was retried by #2");
  await press(page, "Repeat");
  await waitForToast(page, "took effect once. The retry of task 1 is #2.");
  await page.getByText("is unknown").waitFor({ state: "detached" });
  assert.equal(countTasks(), 2);

  await submitWithoutReply("echo first");
  await dialog.getByLabel("Command").fill("sleep 600");
  await press(dialog, "Submit");
  await see(dialog, "This was not submitted: the earlier submit, whose reply was lost, created task 3.");
  assert.equal(countTasks(), 3);
  await press(dialog, "Submit");
  await seeStatus(page, "running");

  await dropNextReply(page, "task.cancel");
  await press(page, "Cancel");
  await press(dialog, "Cancel task");
  await see(dialog, "The outcome of the cancel of task 4 is unknown");
  await seeStatus(page, "cancelled");
  await press(dialog, "Cancel task");
  await waitForToast(page, "Task 4 is cancelled.");

  drover("cron", "add", "--name", "report", "--every", "10h", "--command", "true");
  await go(page, "cron");
  await dropNextReply(page, "cron.run", replyWithTimeout);
  await press(page, "Run now");
  await waitForToast(page, "The outcome of the run of job report is unknown");
  drover("wait", "5");
  await page.reload();
  await press(page, "Run now");
  await waitForToast(page, "took effect once. The run of report is task #5 (succeeded).");
  await press(page, "Run now");
  await waitForToast(page, /^The run of report is task #6/);

  writeFileSync("flow.yaml", "steps: [{id: a, run: 'false'}]");
  expectFailure("flow", "run", "flow.yaml", "--wait");
  await go(page, "flows/f1");
  await dropNextReply(page, "flow.retry");
  await press(page, "Retry");
  await waitForToast(page, "The outcome of the retry of flow f1 is unknown");
  expectFailure("flow", "show", "f1", "--wait");
  await press(page, "Retry");
  await waitForToast(page, "took effect once. Flow f1 was retried (failed).");
  assert.equal(droverJson("flow", "show", "f1").tasks.length, 2);
});
