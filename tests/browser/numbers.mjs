// Numbers that a double cannot hold are shown and sent with every digit.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { drover, go, onDashboard, press, see, seeStatus } from "./harness.mjs";

const [ID, DEFAULT_ID, MAXIMUM] = ["1234567890123456789", "9007199254740993", "9223372036854775807"];

await onDashboard(async (page) => {
  writeFileSync(
    "ask.json",
    `{"steps": [
      {"id": "confirm", "approval": {"prompt": "Delete?", "items": [{"id": ${ID}}]}},
      {"id": "ask", "input": {"prompt": "Which?", "defaults": {"id": ${DEFAULT_ID}},
        "responseSchema": {"type": "object", "properties": {"id": {"type": "integer", "maximum": ${MAXIMUM}}}}}},
      {"id": "echo", "run": "cat", "stdin": "$ask.response"}]}`,
  );
  drover("flow", "run", "ask.json");
  await go(page, "flows/f1");
  await see(page.getByRole("region", { name: "Delete?" }), `"id": ${ID}`);
  await press(page, "Approve");
  await press(page, "Answer");
  const dialog = page.getByRole("dialog");
  await see(dialog, `"maximum": ${MAXIMUM}`);
  assert.equal(await dialog.getByLabel("Your answer").inputValue(), `{\n  "id": ${DEFAULT_ID}\n}`);
  await dialog.getByLabel("Your answer").fill(`{"id": ${ID}}`);
  await press(dialog, "Answer");
  await seeStatus(page, "succeeded");
  assert.equal(drover("flow", "output", "f1", "ask"), `{"id":${ID}}`);
  await see(page.getByRole("region", { name: "Result" }), `"id": ${ID}`);

  writeFileSync("job.yaml", "args: {id: {default: 1}}\nsteps: [{id: a, run: 'true'}]");
  drover("cron", "add", "--name", "sync", "--every", "10h", "--flow", "job.yaml", "--args-json", `{"id":${ID}}`);
  await go(page, "cron/sync");
  await see(page.getByRole("region", { name: "Definition" }), `{"id":${ID}}`);
  const [request] = await Promise.all([page.waitForRequest("**/api/cron.enable"), press(page, "Disable")]);
  assert.deepEqual(Object.keys(request.postDataJSON()), ["job", "enabled"]);
  await seeStatus(page, "disabled");
  assert.match(drover("--json", "cron", "show", "sync"), new RegExp(`"id": ?${ID}\\b`));

  // The page's parser has no limit of its own, and leaves the gateway's fields as numbers.
  const numbers = "[123456789012345678901234567890,0.12345678901234567890123,1e999,-0,1.10,7]";
  const reply = `{"cost":1.0,"output":${numbers},"gates":[{"defaults":${ID}}]}`;
  const printed = await page.evaluate(
    async (reply) => JSON.stringify((await import("./json.js")).parseReply(reply)),
    reply,
  );
  assert.equal(printed, reply.replace('"cost":1.0', '"cost":1'));
});
