// Approving and denying on a phone, with text that tries to be markup or to hide itself.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { drover, go, onDashboard, press, see, seeStatus } from "./harness.mjs";

const MARKUP = "<img src=x onerror=document.body.remove()>";
const phone = { viewport: { width: 375, height: 700 }, hasTouch: true, colorScheme: "dark" };

await onDashboard(async (page) => {
  await page.getByRole("link", { name: "Approvals" }).click();
  await see(page, "Nothing waits for approval");
  const echo = `printf '\\033]0;title\\007%s\\n' '${MARKUP}' ${"x".repeat(300)}`;
  const allowed = drover("submit", "--label", MARKUP, "--", echo);
  const denied = drover("submit", "--", "touch denied #\u202e\x1b[2K");
  const requestOf = (id) => page.getByRole("region", { name: `Task ${id} ` });
  await see(requestOf(denied), "touch denied #\\u{202e}\\u{1b}[2K");
  await press(requestOf(denied), "Deny");
  await requestOf(denied).waitFor({ state: "detached" });
  await press(requestOf(allowed), "Allow");
  await see(page, "Nothing waits for approval");

  await go(page, `tasks/${denied}`);
  await see(page, "the operator denied it");
  assert(!existsSync("denied"));
  await go(page, `tasks/${allowed}`);
  await seeStatus(page, "succeeded");
  assert.equal(await page.locator("h1").textContent(), MARKUP);
  assert.equal(await page.locator(".lines > div").first().textContent(), MARKUP);

  drover("cron", "add", "--name", MARKUP, "--every", "1h", "--command", echo);
  const pages = {
    "": "Overview",
    tasks: "Tasks",
    "tasks/1": MARKUP,
    cron: "Cron",
    workers: "Workers",
    "tasks/%": "Not found",
  };
  for (const [path, title] of Object.entries(pages)) {
    await go(page, path);
    await see(page.locator("h1"), title);
    assert.equal(await page.locator("main img").count(), 0);
    assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${path} is too wide`);
  }

  const ground = () => page.evaluate(() => getComputedStyle(document.documentElement).backgroundColor);
  assert.equal(await ground(), "rgb(14, 16, 21)");
  await press(page, "Switch theme");
  await page.reload();
  assert.equal(await ground(), "rgb(246, 247, 249)");
}, phone);
