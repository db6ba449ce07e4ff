// Prints the seconds that BullMQ takes to queue COUNT jobs, or to queue and complete them.
// Usage: node bullmq.js queueing|lifetimes SOCKET COUNT CONCURRENCY
const assert = require("node:assert");
const { fork } = require("node:child_process");
const { once } = require("node:events");
const { Queue, Worker } = require("bullmq");

const [role, path, ...numbers] = process.argv.slice(2);
const [count, concurrency] = numbers.map(Number);
const connection = { path };

// In a process of its own, as drover's worker is.
async function work() {
  const worker = new Worker("bench", async () => {}, { connection, concurrency });
  let completed = 0;
  worker.on("completed", () => ++completed === count && process.send("done"));
  process.on("disconnect", () => process.exit());
  await worker.waitUntilReady();
  process.send("ready");
}

async function measure() {
  const queue = new Queue("bench", { connection });
  await queue.waitUntilReady();
  const worker = role === "lifetimes" && fork(__filename, ["worker", path, ...numbers]);
  if (worker) {
    worker.on("exit", () => assert.fail("the worker exited"));
    await once(worker, "message");
  }
  const jobs = Array.from({ length: count }, () => ({ name: "task", data: { argv: ["/bin/true"] } }));

  const began = performance.now();
  await Promise.all([queue.addBulk(jobs), worker && once(worker, "message")]);
  const seconds = (performance.now() - began) / 1000;

  assert.equal(await (worker ? queue.getCompletedCount() : queue.getWaitingCount()), count);
  process.stdout.write(`${seconds}\n`, () => process.exit());
}

role === "worker" ? work() : measure();
