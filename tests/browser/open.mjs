// For the benchmark: keeps the overview open until stdin closes.

import { once } from "node:events";
import { onDashboard, see } from "./harness.mjs";

await onDashboard(async (page) => {
  await see(page, "Throughput");
  console.log("open");
  await once(process.stdin.resume(), "end");
});
