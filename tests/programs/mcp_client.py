"""Drives `drover mcp` with the official client: starts a command in a terminal, types into it, and waits for it."""

import asyncio
import json
import os

from mcp import Client, StdioServerParameters


async def main():
    server = StdioServerParameters(command="drover", args=["mcp"], env=dict(os.environ))
    async with Client(server) as client:
        tools = [tool.name for tool in (await client.list_tools()).tools]
        line = 'printf "name? "; read name; echo "hello $name"; exit 4'
        started = await client.call_tool("exec", {"command": line, "pty": True, "background": True})
        task = started.structured_content["sessionId"]
        await client.call_tool("process", {"action": "send-keys", "sessionId": task, "literal": "world"})
        await client.call_tool("process", {"action": "submit", "sessionId": task})
        ended = await client.call_tool("tasks", {"action": "wait", "taskId": task})
        print(json.dumps({"tools": tools, "text": ended.content[0].text, "ended": ended.structured_content}))


asyncio.run(main())
