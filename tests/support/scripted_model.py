"""An OpenAI-compatible server on loopback whose answers come from a function."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from befund.controller.tasks.follow_up import FollowUp
from befund.controller.tasks.inquiry import Inquiry


@dataclass
class Request:
    body: dict

    @property
    def parts(self):
        """(role, text), in order."""
        return [
            (message["role"], part if isinstance(part, str) else part["text"])
            for message in self.body["messages"]
            for content in [message.get("content") or ""]
            for part in ([content] if isinstance(content, str) else content)
        ]

    @property
    def text(self):
        return "\n".join(text for _, text in self.parts)

    @property
    def last(self):
        return self.parts[-1][1]

    @property
    def end(self):
        """The last part and the one before, where the default profile has the newest evidence."""
        return "\n".join(text for _, text in self.parts[-2:])

    @property
    def schema(self):
        """As it was sent, if at all."""
        return json.dumps(self.body["response_format"]) if "response_format" in self.body else ""

    @property
    def fields(self):
        """The answer's top-level fields, by which a script tells the prompts apart."""
        if form := self.body.get("response_format"):
            return set(form["json_schema"]["schema"]["properties"])
        is_follow_up = "questions or challenges" in self.parts[0][1]
        return set((FollowUp if is_follow_up else Inquiry).schema["properties"])

    @property
    def to_rate(self):
        return self._listed("Rate")

    @property
    def in_hand(self):
        return self._listed("In hand")

    def _listed(self, label):
        found = re.search(rf"^{label}: (.*)$", self.last, re.MULTILINE)
        return found[1].split() if found else []


@dataclass
class Reply:
    """For what a plain dict or string cannot say."""

    content: str = ""
    status: int = 200
    finish_reason: str = "stop"
    headers: dict = field(default_factory=dict)
    usage: dict | None = None
    tool_calls: list | None = None


@dataclass
class ScriptedModel:
    # Takes a Request; gives a dict (the answer), a string (the raw text) or a Reply.
    script: object
    url: str = ""
    requests: list = field(default_factory=list)


class _Server(ThreadingHTTPServer):
    request_queue_size = 512


@contextmanager
def scripted_model(script=None):
    model = ScriptedModel(script)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            model.requests.append(request)
            reply = model.script(request)
            if not isinstance(reply, Reply):
                reply = Reply(reply if isinstance(reply, str) else json.dumps(reply))
            payload = json.dumps(_body(request, reply)).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                self.send_header("Content-Type", "application/json")
                for name, value in {"Content-Length": len(payload), **reply.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(payload)

        def log_message(self, *_):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        model.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield model
        finally:
            server.shutdown()


def _body(request, reply):
    if reply.status != 200:
        return {"error": {"message": reply.content or "scripted failure"}}
    usage = reply.usage or {
        "prompt_tokens": len(request.text) // 4,
        "completion_tokens": len(reply.content) // 4,
    }
    message = {"role": "assistant", "content": reply.content}
    if reply.tool_calls:
        message["tool_calls"] = reply.tool_calls
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": reply.finish_reason}],
        "usage": usage,
    }
