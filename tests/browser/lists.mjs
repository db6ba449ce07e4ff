// Lists follow the ledger, also beyond the 2,000 tasks that the gateway searches in one call.

import { writeFileSync } from "node:fs";
import { drover, expectFailure, go, onDashboard, see } from "./harness.mjs";

function submitBatch(taskCount, command = "true") {
  writeFileSync("batch", `${command}\n`.repeat(taskCount));
  drover("submit", "--queue", "bulk", "--batch", "batch");
}

await onDashboard(async (page) => {
  /** Waits until the table in `scope` has exactly these task ids, in this order. */
  const waitForRows = (expected, scope = "main") =>
    page.waitForFunction(
      ([expected, scope]) =>
        [...document.querySelectorAll(`${scope} td.id`)].map((cell) => cell.textContent).join() === expected.join(),
      [expected, scope],
    );

  const failures = '[aria-label="Latest failures"]';
  const long = drover("submit", "--", "until [ -e end ]; do sleep 0.05; done; test -e fixed");
  for (let count = 0; count < 7; count++) expectFailure("run", "--", "false");
  await waitForRows([8, 7, 6, 5, 4, 3], failures);
  writeFileSync("end", "");
  await waitForRows([long, 8, 7, 6, 5, 4], failures);
  writeFileSync("fixed", "");
  drover("tasks", "retry", long);
  await waitForRows([8, 7, 6, 5, 4, 3], failures);
  await go(page, "tasks?status=failed");
  await see(page.getByRole("table"), "retried by #9");

  for (const queue of ["bulk", "old"]) drover("queue", "pause", queue);
  const submitMatch = () => drover("submit", "--queue", "old", "--", "echo match");
  const [first, second, third] = [submitMatch(), submitMatch(), submitMatch()];
  submitBatch(2100);
  const fourth = submitMatch();
  await go(page, "tasks?search=match");
  await waitForRows([fourth, third, second, first]);
  submitBatch(2100);
  const fifth = submitMatch();
  await waitForRows([fifth, fourth, third, second, first]);
  drover("tasks", "cancel", first);
  await see(page.locator("tbody tr").last(), /^cancelled$/);

  // An old task starts to match, by its error, and another stops matching, by its status.
  await go(page, "tasks?search=operator");
  await waitForRows([first]);
  drover("tasks", "cancel", second);
  await waitForRows([second, first]);
  await go(page, "tasks?queue=old&status=queued");
  await waitForRows([fifth, fourth, third]);
  drover("tasks", "cancel", third);
  await waitForRows([fifth, fourth]);

  // Matches that no longer fit move to the next page.
  await go(page, "tasks?search=match");
  await waitForRows([fifth, fourth, third, second, first]);
  submitBatch(48, "echo match");
  await waitForRows([...Array.from({ length: 49 }, (_, index) => Number(fifth) + 48 - index), fourth]);
  await page.getByRole("link", { name: "Next page" }).click();
  await waitForRows([third, second, first]);
});
