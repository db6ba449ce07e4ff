// An agent built on the ACP SDK, which validates each of drover's messages against the protocol's schema.

import { createRequire } from "node:module";
import { Readable, Writable } from "node:stream";

const acp = createRequire(new URL("../../target/tools/", import.meta.url))("@agentclientprotocol/sdk");

async function runTurn({ params: { sessionId }, client }) {
  const toolCall = { toolCallId: "edit-1", title: "Edit settings.json", kind: "edit", status: "pending" };
  await client.notify(acp.methods.client.session.update, {
    sessionId,
    update: { sessionUpdate: "tool_call", ...toolCall },
  });
  const { outcome } = await client.request(acp.methods.client.session.requestPermission, {
    sessionId,
    toolCall,
    options: [
      { optionId: "allow", name: "Allow", kind: "allow_once" },
      { optionId: "reject", name: "Reject", kind: "reject_once" },
    ],
  });
  await client.notify(acp.methods.client.session.update, {
    sessionId,
    update: { sessionUpdate: "agent_message_chunk", content: { type: "text", text: `Selected: ${outcome.optionId}` } },
  });
  return { stopReason: "end_turn" };
}

acp
  .agent({ name: "sdk-agent" })
  .onRequest(acp.methods.agent.initialize, () => ({ protocolVersion: acp.PROTOCOL_VERSION, agentCapabilities: {} }))
  .onRequest(acp.methods.agent.session.new, () => ({ sessionId: crypto.randomUUID() }))
  .onRequest(acp.methods.agent.session.prompt, runTurn)
  .connect(acp.ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
