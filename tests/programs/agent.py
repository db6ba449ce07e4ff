"""An ACP agent that does what the last line of its prompt says: orders with " | " between them.

It logs each request to heard.jsonl in its directory. With LOADS set it offers session/load.
"""

import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time

requests = queue.Queue()
replies = queue.Queue()
cancelled = threading.Event()
session = {}


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def update(kind, /, **fields):
    params = {"sessionId": session["id"], "update": {"sessionUpdate": kind, **fields}}
    send(method="session/update", params=params)


def text(words):
    return {"type": "text", "text": words}


def say(words):
    update("agent_message_chunk", content=text(words))


def listen():
    for line in sys.stdin:
        message = json.loads(line)
        with open("heard.jsonl", "a") as log:
            log.write(line)
        if message.get("method") == "session/cancel":
            cancelled.set()
        else:
            (requests if "method" in message else replies).put(message)
    requests.put(None)


def call_tool(name, arguments):
    def ask(**message):
        session["mcp"].stdin.write(json.dumps({"jsonrpc": "2.0", **message}) + "\n")
        session["mcp"].stdin.flush()
        return json.loads(session["mcp"].stdout.readline()) if "id" in message else None

    if "mcp" not in session:
        server = session["servers"][0]
        env = {variable["name"]: variable["value"] for variable in server["env"]}
        argv = [server["command"], *server["args"]]
        env["PATH"] = os.environ["PATH"]
        session["mcp"] = subprocess.Popen(argv, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "agent", "version": "1"}}
        ask(id=0, method="initialize", params=hello)
        ask(method="notifications/initialized")
    return ask(id=1, method="tools/call", params={"name": name, "arguments": arguments})["result"]


def obey(order, rest, end):
    if order == "say":
        say(rest)
    elif order == "long":
        say("x" * int(rest))
    elif order == "think":
        update("agent_thought_chunk", content=text(rest))
    elif order == "tool":
        update("tool_call", toolCallId=rest, title=rest, kind="execute")
    elif order in ("completed", "failed"):
        output = [{"type": "content", "content": text("output of the tool")}]
        update("tool_call_update", toolCallId=rest, status=order, content=output)
    elif order == "plan":
        steps = zip(rest.split(), ["completed", "in_progress", "pending"])
        update("plan", entries=[{"content": step, "priority": "low", "status": status} for step, status in steps])
    elif order == "novelty":
        update("a_kind_from_the_future")
    elif order == "usage":
        update("usage_update", used=120, size=1000, cost={"amount": float(rest or 0.25), "currency": "USD"})
        end["result"]["usage"] = {"inputTokens": 100, "outputTokens": 20, "totalTokens": 120}
    elif order == "input":
        session["raw_input"] = json.loads(rest)
        annotated = {**text("annotated"), "annotations": {"priority": 1e-05}}
        update("agent_message_chunk", content=annotated, _meta=session["raw_input"])
    elif order == "ask":
        kinds = ["reject_always", "allow_always", "reject_once", "allow_once"]
        options = [{"optionId": kind, "name": kind, "kind": kind} for kind in kinds]
        raw_input = session.get("raw_input", {"path": "notes"})
        call = {"toolCallId": rest, "title": f"{rest} notes", "kind": rest, "rawInput": raw_input}
        params = {"sessionId": session["id"], "toolCall": call, "options": options}
        send(id=rest, method="session/request_permission", params=params)
        outcome = replies.get()["result"]["outcome"]
        say(outcome.get("optionId", outcome["outcome"]))
    elif order == "stop":
        end["result"]["stopReason"] = rest
    elif order == "error":
        end.clear()
        end["error"] = {"code": -32603, "message": rest}
    elif order == "crash":
        print(rest, file=sys.stderr, flush=True)
        os._exit(3)
    elif order == "gate":
        while not os.path.exists(f"{rest}.gate") and not cancelled.wait(0.02):
            pass
    elif order == "hang":
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        time.sleep(600)
    elif order == "sh":
        ran = subprocess.run(rest, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
        say(ran.stdout)
    elif order == "mcp":
        name, arguments = rest.split(" ", 1)
        update("tool_call", toolCallId=name, title=name)
        say(call_tool(name, json.loads(arguments))["content"][0]["text"])


def take_turn(prompt):
    end = {"result": {"stopReason": "end_turn"}}
    script = prompt.splitlines()[-1]
    if session["loaded"] and "ON_LOAD" in os.environ:
        script = os.environ["ON_LOAD"]
    for step in script.split(" | "):
        order, _, rest = step.partition(" ")
        obey(order, rest, end)
        if cancelled.is_set():
            return {"result": {"stopReason": "cancelled"}}
    return end


threading.Thread(target=listen, daemon=True).start()
while request := requests.get():
    method, params = request["method"], request["params"]
    if method == "initialize":
        reply = {"result": {"protocolVersion": 1, "agentCapabilities": {"loadSession": "LOADS" in os.environ}}}
    elif "NEEDS_LOGIN" in os.environ:
        reply = {"error": {"code": -32000, "message": "Authentication required"}}
    elif method == "session/prompt":
        reply = take_turn(params["prompt"][0]["text"])
    else:
        loaded = method == "session/load"
        session.update(id=params.get("sessionId", f"s{os.getpid()}"), servers=params["mcpServers"], loaded=loaded)
        if loaded:
            say("replayed history")
        reply = {"result": {} if loaded else {"sessionId": session["id"]}}
    send(id=request["id"], **reply)
