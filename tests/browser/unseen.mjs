// Whoever approves has seen it: all of the command, and the very request that the press lands on.

import assert from "node:assert/strict";
import { drover, droverJson, go, hasFocus, onDashboard, press, see } from "./harness.mjs";

await onDashboard(async (page) => {
  const requestOf = (id) => page.getByRole("region", { name: `Task ${id} ` });
  const buttonOf = (id, name) => requestOf(id).getByRole("button", { name });
  const [first, second, third] = ["a", "b", "c"].map((word) => drover("submit", "--", `echo ${word}`));
  await go(page, "approvals");

  // The second press comes as soon as the next request has moved up, however slow the machine is.
  await buttonOf(second, "Allow").click({ trial: true });
  const next = await buttonOf(second, "Allow").elementHandle();
  const decided = [];
  page.on("request", (request) => request.url().endsWith("approval.decide") && decided.push(request.postDataJSON()));
  await requestOf(first).evaluate((card, next) => {
    const observer = new MutationObserver(() => {
      if (card.isConnected) return;
      observer.disconnect();
      next.click();
    });
    observer.observe(document.body, { childList: true, subtree: true });
  }, next);
  await press(requestOf(first), "Allow");
  await requestOf(first).waitFor({ state: "detached" });

  await buttonOf(second, "Deny").click({ trial: true });
  await buttonOf(second, "Deny").press("Enter");
  await requestOf(second).waitFor({ state: "detached" });
  assert.deepEqual(
    decided.map(({ lookup, allow }) => [lookup, allow]),
    [
      [first, true],
      [second, false],
    ],
  );
  assert.equal(droverJson("tasks", "show", second).startedAt, undefined);
  assert(await hasFocus(page.locator(".request")));
  await press(requestOf(third), "Deny");
  await see(page, "Nothing waits for approval");
  assert(await hasFocus(page.locator("h1")));

  const shown = [
    [`echo ok${"\n".repeat(60)}echo tail`, "echo ok\n60 line breaks\necho tail"],
    [`echo ok${" ".repeat(900)}; echo tail`, "echo ok 900 spaces ; echo tail"],
    [`echo ok${" \n\t".repeat(9)}echo tail`, "echo ok\n9 line breaks, 9 spaces, 9 tabs\necho tail"],
    ["echo\u00a0\u3164\u200b", "echo\\u{a0}\\u{3164}\\u{200b}"],
    ["if true; then\n\n    echo plain\nfi"],
    [`${":\n".repeat(80)}echo tail`],
  ];
  for (const [command, text = command] of shown) {
    const id = drover("submit", "--", command);
    const block = requestOf(id).locator("pre");
    assert.equal(await block.textContent(), text);
    const [box, allow] = [await block.boundingBox(), await buttonOf(id, "Allow").boundingBox()];
    assert(box.y + box.height <= allow.y);
  }
});
