// A flow's graph as it runs, its questions and its retry; and an agent's requests.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { drover, go, hasFocus, onDashboard, press, see, seeStatus } from "./harness.mjs";

const steps = [
  { id: "fetch", run: "true" },
  { id: "lint", needs: ["fetch"], run: "true" },
  { id: "test", needs: ["fetch"], run: "test -e mended" },
  { id: "each", for_each: [1, 2, 3, 4, 5], steps: [{ id: "pack", run: "true" }] },
  { id: "confirm", approval: "Ship it?" },
  { id: "count", input: { prompt: "How many?", responseSchema: { type: "integer" } } },
  { id: "ship", run: "echo shipped $count.response" },
];

await onDashboard(async (page) => {
  writeFileSync("flow.json", JSON.stringify({ name: "Release", steps }));
  await go(page, "flows");
  await see(page, "No flows yet");
  drover("flow", "run", "flow.json");
  await page.getByRole("link", { name: "Release" }).click();
  await seeStatus(page, "failed");

  const graph = page.getByRole("group", { name: "Graph" });
  const places = ["fetch: succeeded", "lint: succeeded", "test: failed"].map((title) =>
    graph.getByTitle(title).boundingBox(),
  );
  const [fetch, lint, test] = await Promise.all(places);
  assert(fetch.x + fetch.width < lint.x && lint.x === test.x && lint.y + lint.height < test.y);
  assert.equal(await graph.locator(".edges path").count(), 7);

  writeFileSync("mended", "");
  await press(page, "Retry");
  await see(graph.getByTitle("each: succeeded"), "2 more");
  await press(page.getByRole("region", { name: "Ship it?" }), "Approve");
  await press(page.getByRole("region", { name: "How many?" }), "Answer");
  const dialog = page.getByRole("dialog");
  assert(await hasFocus(dialog.getByLabel("Your answer")));
  await dialog.getByLabel("Your answer").fill('"three"');
  await press(dialog, "Answer");
  await see(dialog.getByRole("alert"), "integer");
  await dialog.getByLabel("Your answer").fill("3");
  await press(dialog, "Answer");
  await seeStatus(page, "succeeded");
  await graph.getByRole("link", { name: "ship" }).click();
  await see(page.getByRole("log"), "shipped 3");

  await go(page, "approvals");
  drover("flow", "run", "flow.json");
  await press(page, "Reject");
  await press(dialog, "Reject");
  await go(page, "flows/f2");
  await seeStatus(page, "cancelled");

  const chain = Array.from({ length: 300 }, (_, index) => ({ id: `s${index}`, run: "false", when: index === 280 }));
  writeFileSync("chain.json", JSON.stringify({ name: "Chain", steps: chain }));
  drover("flow", "run", "chain.json");
  await go(page, "flows/f3");
  await seeStatus(page, "failed");
  await see(page, "250 of 300 steps");
  const [before, failed] = await Promise.all(
    ["s279:", "s280: failed"].map((title) => graph.getByTitle(title).boundingBox()),
  );
  assert(before.x < failed.x && before.y === failed.y);

  await go(page, `tasks/${drover("spawn", "ask edit | ask execute")}`);
  const request = page.getByRole("region", { name: "The agent of task" });
  await see(request, "edit notes");
  await press(request, "Allow");
  await see(request, "execute notes");
  await press(request, "Deny");
  await see(page.getByRole("region", { name: "Answer" }), "reject_once");
  await see(page.getByRole("region", { name: "Record" }), "execute notes");
});
