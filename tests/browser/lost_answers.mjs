// After a lost reply, the page says which answer or decision the gateway has recorded.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import {
  closeWarning,
  dropNextReply,
  drover,
  droverJson,
  go,
  onDashboard,
  press,
  see,
  waitForToast,
} from "./harness.mjs";

await onDashboard(async (page) => {
  const dialog = page.getByRole("dialog");
  const sendAnswer = async (text) => {
    await dialog.getByLabel("Your answer").fill(text);
    await press(dialog, "Answer");
  };
  const answerWithoutReply = async (step) => {
    await press(page.getByRole("region", { name: step }), "Answer");
    await sendAnswer("1");
    await see(dialog, "The outcome of the answer to flow f1 is unknown");
  };
  const names = ["repeated", "changed", "undelivered"];
  const steps = names.map((id) => ({ id, input: { prompt: id, responseSchema: { type: "integer" } } }));
  writeFileSync("flow.json", JSON.stringify({ steps }));
  drover("flow", "run", "flow.json");
  await go(page, "approvals");

  await dropNextReply(page, "flow.answer");
  await answerWithoutReply("repeated");
  await sendAnswer("1");
  await waitForToast(page, "took effect once. The answer to step repeated of flow f1 is recorded.");

  await dropNextReply(page, "flow.answer");
  await answerWithoutReply("changed");
  await sendAnswer("2");
  await closeWarning(page, "This answer was not recorded: step changed of flow f1 has your earlier one: 1");

  await page.route("**/api/flow.answer", (route) => route.abort(), { times: 1 });
  await answerWithoutReply("undelivered");
  await sendAnswer("2");
  await see(page, "Nothing waits for approval");
  const recorded = names.map((step) => drover("flow", "output", "f1", step));
  assert.deepEqual(recorded, ["1", "1", "2"]);

  const id = drover("submit", "--", "true");
  await dropNextReply(page, "approval.decide");
  await press(page, "Allow");
  await waitForToast(page, `The outcome of the approval of task ${id} is unknown`);
  drover("wait", id);
  await press(page, "Repeat");
  await waitForToast(page, `took effect once. Allowed: #${id} (succeeded)`);
  assert.equal(droverJson("tasks", "list").tasks.length, 1);
});
