// Submitting, watching, cancelling and retrying a task, and finding it again.

import assert from "node:assert/strict";
import { readFileSync, writeFileSync } from "node:fs";
import { drover, droverJson, go, hasFocus, onDashboard, press, see, seeStatus } from "./harness.mjs";

await onDashboard(async (page) => {
  assert(!page.url().includes("token"));
  await see(page, "No tasks yet");

  await press(page, "New task");
  const script = String.raw`printf '\033[31mred\033[0m 10%%\r\033[3'; until [ -e gate ]; do sleep 0.05; done;
    printf '2mgreen\033[m\n'; echo warning >&2; sleep 600`;
  await page.getByLabel("Command").fill(script);
  await page.getByLabel("Label").fill("Paint");
  await page.getByLabel("Directory").fill("relative");
  await press(page, "Submit");
  await see(page.getByRole("dialog"), 'the directory "relative" is not absolute');
  await page.getByLabel("Directory").fill(process.cwd());
  await press(page, "Submit");
  await seeStatus(page, "running");

  const log = page.getByRole("log");
  const colourOf = (text) => log.getByText(text, { exact: true }).evaluate((span) => getComputedStyle(span).color);
  assert.equal(await colourOf("red"), "rgb(247, 118, 142)");
  writeFileSync("gate", "");
  assert.equal(await colourOf("green"), "rgb(127, 212, 143)");
  await see(log.locator(".stderr"), "warning");
  assert.deepEqual((await log.locator(".lines > div").allTextContents()).sort(), ["green", "warning"]);

  await press(page, "Cancel");
  await press(page, "Cancel task");
  await seeStatus(page, "cancelled");
  assert.equal(droverJson("tasks", "show", "1").status, "cancelled");
  await press(page, "Retry");
  await seeStatus(page, "running");
  assert.equal(droverJson("tasks", "show", "2").retryOf, "1");

  const twice = drover("submit", "--retries", "1", "--", 'echo "try $DROVER_ATTEMPT"; test $DROVER_ATTEMPT = 2');
  await go(page, `tasks/${twice}`);
  await see(page.locator(".timeline"), "attempt 2 succeeded");
  await see(log, "try 2");
  await page.getByRole("link", { name: "attempt 1" }).click();
  await see(log, "try 1");

  await go(page, `tasks/${drover("submit", "--", "seq 200000")}`);
  await see(log, /^200000$/);
  await see(log, "This is the end of the log");
  assert((await log.locator(".lines > div").count()) <= 3000);
  const [download] = await Promise.all([page.waitForEvent("download"), press(page, "Download")]);
  assert.equal(readFileSync(await download.path(), "utf8").split("\n").length, 200_001);

  // The search has to go on past its first stretch. Keys alone get there.
  drover("queue", "pause", "bulk");
  writeFileSync("batch", "true\n".repeat(2100));
  drover("submit", "--queue", "bulk", "--batch", "batch");
  await page.keyboard.press("2");
  await see(page.getByRole("table"), "2104");
  await page.keyboard.press("/");
  await page.keyboard.type("paint");
  await page.getByRole("link", { name: "Paint" }).nth(1).waitFor();
  assert.equal(await page.locator("tbody tr").count(), 2);
  await page.keyboard.press("Escape");
  assert(await hasFocus(page.locator("h1")));
  assert.equal(await page.getByRole("searchbox").inputValue(), "paint");
  await page.getByRole("link", { name: "cancelled" }).click();
  await page.locator("tbody tr").nth(1).waitFor({ state: "detached" });
  await see(page.getByRole("table"), "cancelled");

  for (const address of ["flows?status=bogus", "tasks?parent=x", "tasks?status=bogus"]) {
    await go(page, address);
    await see(page, `cannot be filtered by ${address.split("?")[1]}`);
  }
  await page.getByRole("link", { name: "Clear the filters" }).click();
  await see(page.getByRole("table"), "2104");

  await go(page, "");
  await see(page.getByRole("link", { name: /^Succeeded/ }), /^2$/);
  await page
    .getByRole("region", { name: "Throughput" })
    .getByRole("img", { name: /^3 tasks since/ })
    .waitFor();
});
