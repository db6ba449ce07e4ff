"""A chat-completions endpoint on loopback whose model runs one shell command, and then reports its output."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def next_move(request):
    tools = [tool["function"]["name"] for tool in request.get("tools", [])]
    results = [message["content"] for message in request["messages"] if message["role"] == "tool"]
    if not tools:
        return {"content": "A title"}, "stop"
    if len(results) == 2:
        return {"content": f"The tools said: {' and '.join(result.strip() for result in results)}"}, "stop"
    name, arguments = [
        ("bash", {"command": "echo made-$((6*7)) | tee made.txt", "description": "Write a file"}),
        ("drover_exec", {"command": "echo through-drover"}),
    ][len(results)]
    function = {"name": name, "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": name, "type": "function", "function": function}]}, "tool_calls"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        delta, reason = next_move(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        usage = {"prompt_tokens": 11, "completion_tokens": 7, "total_tokens": 18}
        for choice, extra in [
            ({"delta": {"role": "assistant", **delta}}, {}),
            ({"delta": {}, "finish_reason": reason}, {"usage": usage}),
        ]:
            chunk = {"id": "1", "object": "chat.completion.chunk", "choices": [{"index": 0, **choice}], **extra}
            self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())
        self.wfile.write(b"data: [DONE]\n\n")


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
