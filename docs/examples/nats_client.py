"""Submits, watches and tracks work with nats-py alone.

drover token create example --role operator --json > token.json
python nats_client.py token.json
"""

import asyncio
import base64
import json
import ssl
import sys
import uuid
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import nats
from nats.aio.client import Client


class Drover:
    def __init__(self, bus: Client, namespace: str) -> None:
        self.bus = bus
        self.namespace = namespace

    async def call(self, operation: str, **params: Any) -> Any:
        request = json.dumps({"v": 1, "params": params}).encode()
        timeout = params.get("holdMs", 0) / 1000 + 30
        message = await self.bus.request(f"{self.namespace}.api.{operation}", request, timeout)
        reply = json.loads(message.data)
        if "error" in reply:
            raise RuntimeError(f"{operation}: {reply['error']['message']}")
        return reply["result"]


async def connect(token: dict[str, Any]) -> Drover:
    url = urlsplit(token["url"])
    # The token may be answered only in its own inbox.
    options: dict[str, Any] = {"inbox_prefix": f"_INBOX.{url.username}"}
    if token["certificate"]:
        options |= {"tls": ssl.create_default_context(cafile=token["certificate"]), "tls_hostname": "drover"}
    return Drover(await nats.connect(token["url"], **options), namespace=url.path.split("/")[1])


async def submit_and_watch(drover: Drover) -> None:
    # Subscribing comes first, since the task may end before the reply arrives.
    events = await drover.bus.subscribe(f"{drover.namespace}.task.>")
    command = {"argv": ["echo", "hello"], "runId": str(uuid.uuid4())}
    task = (await drover.call("task.submit", tasks=[command], options={"scratch": True}))["task"]
    while "endedAt" not in task:
        try:
            changed = json.loads((await events.next_msg(timeout=5)).data)["task"]
        except TimeoutError:
            # Events are hints, and any can be missed.
            changed = await drover.call("task.show", lookup=task["taskId"])
        if changed["taskId"] == task["taskId"]:
            task = changed
    output = await drover.call("task.read", lookup=task["taskId"])
    print(task["status"], base64.b64decode(output["chunk"]["data"]).decode(), end="")


async def track(drover: Drover) -> None:
    lease = await drover.call("track.create", task="count to three", runId=str(uuid.uuid4()))
    lookup = lease["task"]["taskId"]
    for number in (1, 2, 3):
        await drover.call("task.progress", lookup=lookup, text=f"at {number}")
        # Longer work repeats this every lease["heartbeatMs"].
        lease = await drover.call("track.heartbeat", lookup=lookup)
        if lease["cancelRequested"]:
            break
    task = await drover.call(
        "track.finish", lookup=lookup, status="cancelled" if lease["cancelRequested"] else "succeeded"
    )
    print(task["status"], task["task"])


async def main(token: dict[str, Any]) -> None:
    drover = await connect(token)
    await submit_and_watch(drover)
    await track(drover)
    await drover.bus.close()


if __name__ == "__main__":
    asyncio.run(main(json.loads(Path(sys.argv[1]).read_text())))
