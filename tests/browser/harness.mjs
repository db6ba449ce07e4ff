// Headless Chromium on the dashboard of the state directory that DROVER_STATE_DIR names.

import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { createRequire } from "node:module";

/** @type {typeof import("playwright-core")} */
const { chromium } = createRequire(import.meta.url)("../../target/tools/node_modules/playwright-core");

/** Runs drover, which must succeed, and gives its stdout. */
export const drover = (...args) => execFileSync("drover", args, { encoding: "utf8" }).trim();

export const droverJson = (...args) => JSON.parse(drover("--json", ...args));

/** Runs a drover command that waits for work, which must fail. */
export const expectFailure = (...args) => assert.equal(spawnSync("drover", args).status, 1);

/** The gateway carries out the page's next request for `operation`, and `respond` replaces its reply. */
export function dropNextReply(page, operation, respond = (route) => route.abort()) {
  return page.route(`**/api/${operation}`, (route) => route.fetch().then(() => respond(route)), { times: 1 });
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();

export const see = (scope, text) => scope.getByText(text).first().waitFor();

export const waitForToast = (page, text) => see(page.locator(".toasts"), text);

/** Waits for a toast that stays, and closes it. */
export const closeWarning = (page, text) => press(page.locator(".toasts > *", { hasText: text }), "Close");

export const hasFocus = (locator) => locator.evaluate((element) => element === document.activeElement);

/** Goes to one of the page's own addresses. */
export const go = (page, path) => page.evaluate((path) => (location.hash = `#/${path}`), path);

/** Waits for the status in the page's heading. */
export const seeStatus = (page, status) => see(page.locator(".heading .badge"), status);

/** Fails if the page throws, breaks its content policy, lacks one of its files, or calls anything but its gateway. */
export async function onDashboard(scenario, { link = drover("ui"), ...options } = {}) {
  const executablePath = execFileSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).trim();
  const args = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"];
  const browser = await chromium.launch({ executablePath, args });
  const page = await browser.newPage({ locale: "en-US", viewport: { width: 1360, height: 860 }, ...options });
  const problems = [];
  page.setDefaultTimeout(60_000);
  page.on("pageerror", (error) => problems.push(error.stack));
  page.on("console", (message) => {
    const isRefusal = message.location().url.includes("/api/") || message.text().includes("net::ERR_CONNECTION");
    if (message.type() === "error" && !isRefusal) problems.push(message.text());
  });
  page.on(
    "request",
    (request) => new URL(request.url()).origin === new URL(link).origin || problems.push(request.url()),
  );
  try {
    await page.goto(link);
    await see(page.locator(".connection"), "Live");
    await scenario(page);
    assert.deepEqual(problems, []);
  } catch (failure) {
    console.error(problems, await page.locator("body").innerText());
    throw failure;
  } finally {
    await browser.close();
  }
}
