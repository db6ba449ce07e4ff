// The parts of the gateway's replies that the page reads. /api/openapi.json has them in full.

type Counts = Record<string, number>;

interface Attempt {
  attempt: number;
  status: string;
  workerId?: string;
  startedAt?: number;
  endedAt?: number;
  exitCode?: number;
  exitSignal?: string;
  error?: string;
}

interface Task extends Attempt {
  taskId: string;
  runId: string;
  runtime: string;
  task: string;
  label?: string;
  queue: string;
  waitingFor?: string;
  requesterSessionKey: string;
  childSessionKey?: string;
  agentId?: string;
  parentTaskId?: string;
  parentFlowId?: string;
  sourceId?: string;
  retryOf?: string;
  retriedBy?: string;
  taskKind?: string;
  formerId?: string;
  after?: string[];
  workdir?: string;
  timeoutMs?: number;
  priority?: number;
  notifyPolicy: string;
  deliveryStatus: string;
  deliveryError?: string;
  createdAt: number;
  approvedAt?: number;
  cancelRequestedAt?: number;
  cleanupAfter?: number;
  progressSummary?: string;
  agentRun?: object;
  permission?: { requestId: string };
  denied?: string[];
  usage?: { totalTokens?: number; cost?: number; currency?: string };
  attempts?: Attempt[];
  lateResult?: Attempt;
}

interface Chunk {
  offset: number;
  dropped: number;
  data: string;
  flips?: number[];
  total: number;
}

interface DroverWorker {
  id: string;
  host: string;
  version: string;
  slots: number;
  queues: string[];
  online: boolean;
  draining: boolean;
  load: number;
  lastHeartbeatAt?: number;
}

interface Queue {
  name: string;
  paused: boolean;
  limit: number | null;
  /** The limit of config.toml, if `limit` replaces it. */
  overriddenLimit?: number;
  queued: number;
  running: number;
}

interface Approval {
  approvalId: string;
  command: string;
  elevated: boolean;
  env: string[];
  expiresAt: number;
  task: Task;
}

interface Gate {
  kind: "approval" | "input";
  flowId: string;
  step: string;
  token: string;
  prompt: string;
  preview?: string;
  items?: unknown[];
  responseSchema?: unknown;
  defaults?: unknown;
  requiredApprover?: string;
  requireDifferentApprover?: boolean;
  expiresAt?: number;
}

interface Step {
  id: string;
  parent?: string;
  kind: string;
  needs: string[];
  status: string;
  attempt?: number;
  taskId?: string;
  startedAt?: number;
  endedAt?: number;
  error?: string;
  approvedBy?: string;
}

interface Flow {
  flowId: string;
  runId: string;
  goal: string;
  status: string;
  syncMode: "managed" | "task_mirrored";
  ownerKey: string;
  controllerId?: string;
  currentStep?: string;
  blockedSummary?: string;
  error?: string;
  stateJson?: unknown;
  createdAt: number;
  endedAt?: number;
  cancelRequestedAt?: number;
  tasks: Task[];
  taskSummary: Summary;
  steps?: Step[];
  gates?: Gate[];
  output?: unknown[];
}

interface Job {
  id: string;
  name: string;
  description?: string;
  enabled: boolean;
  status: "disabled" | "queued" | "running" | "idle" | "ok" | "error";
  /** Only in the reply to a change. */
  warnings?: string[];
  schedule: { kind: string; at?: string; everyMs?: number; expr?: string; tz?: string };
  payload: {
    kind: string;
    argv?: string[];
    cwd?: string;
    text?: string;
    message?: string;
    files?: { path: string }[];
    args?: object;
    timeoutSeconds?: number;
  };
  missed: string;
  overlap: string;
  queue?: string;
  state: {
    nextRunAtMs?: number;
    laterRunsAtMs?: number[];
    runningAtMs?: number;
    queuedAtMs?: number;
    lastRunAtMs?: number;
    lastRunStatus?: Run["status"];
    lastError?: string;
  };
}

interface Run {
  ts: number;
  /** A run that its job cancelled before it started is `skipped`, and has a `taskId`. */
  status: "queued" | "running" | "ok" | "error" | "skipped" | "missed";
  taskId?: string;
  scheduledAt?: number;
  runAtMs?: number;
  durationMs?: number;
  reason?: string;
  error?: string;
  summary?: string;
}

interface Finding {
  kind: string;
  severity: string;
  code: string;
  detail: string;
  remedy: string;
  dismissible: boolean;
  ageMs: number;
  token: string;
  task?: Task;
  flow?: { goal: string };
}

interface Summary {
  total: number;
  byStatus: Counts;
}

interface Overview {
  gateway: { version: string };
  workers: DroverWorker[];
  tasks: Summary;
  restore?: object;
  audit: { combined: { total: number; errors: number } };
}

interface Activity {
  from: number;
  stepMs: number;
  ended: Record<string, number[]>;
}

interface Replies {
  "gateway.status": Overview;
  "task.activity": Activity;
  "task.list": { tasks: Task[]; next?: string };
  "task.show": Task;
  "task.read": { ended: boolean; chunk: Chunk; unreachable?: string };
  "task.changes": { epoch: string; seq: number };
  "task.submit": { created: number; task: Task };
  "task.retry": Task;
  "task.cancel": { cancelled: boolean; reason?: string };
  "task.dismiss": Task;
  "task.audit": { count: number; findings: Finding[] };
  "agent.answer": { answer?: string };
  "worker.list": { workers: DroverWorker[] };
  "worker.drain": DroverWorker;
  "queue.list": { queues: Queue[] };
  "queue.set": Queue;
  "approval.list": { approvals: Approval[]; more: boolean };
  "approval.decide": Task;
  "cron.list": { jobs: Job[]; more: boolean };
  "cron.show": Job;
  "cron.enable": Job;
  "cron.run": Task;
  "cron.runs": { entries: Run[] };
  "flow.list": { flows: Flow[]; nextCursor?: string };
  "flow.show": Flow;
  "flow.gates": { gates: Gate[] };
  "flow.answer": Flow;
  "flow.cancel": { cancelled: boolean; reason?: string; flow: Flow };
  "flow.retry": Flow;
}

/** An element to be drawn. `on…` properties are handlers, `style` is an object, and the rest are attributes. */
interface Drawing {
  tag: string;
  props: Record<string, unknown>;
  children: Content[];
}

type Content = Drawing | Node | string | number | false | null | undefined | Content[];

/** What every page shows or counts in its frame. */
interface Glance {
  status: Overview;
  approvals: Approval[];
  gates: Gate[];
}

/** One stay on one address. */
interface Visit {
  path: string;
  id: string;
  query: Record<string, string>;
  /** Aborts when the user leaves. */
  signal: AbortSignal;
  /** Makes a value once, and gives the same one at each refresh. */
  keep<T>(name: string, make: () => T): T;
}

/** A view reads what it needs, and gives a function that draws it. That is called again as the clock moves. */
type View = (visit: Visit) => Promise<(glance: Glance) => Content>;
