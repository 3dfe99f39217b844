"""A loopback HTTP server that answers in the wire formats of OpenAI, Anthropic and Gemini."""

import json
from collections import deque
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread

import pytest

# It has no well-known token shape, so only the handlers can keep it out of the store.
API_KEY = "loopbackvalue"
MODELS = {
    "openai": "openai:gpt-5.2",
    "openai-chat": "openai-chat:gpt-5.2",
    "anthropic": "anthropic:claude-sonnet-4-6",
    "google": "google:gemini-3.5-flash",
}


@dataclass
class Output:
    """Structured output, or with `tool` the arguments of a call to that tool."""

    value: object
    tool: str | None = None


@dataclass
class Text:
    text: str


@dataclass
class Refusal:
    pass


@dataclass
class HttpError:
    """An error whose message quotes the API key, as some providers' do."""

    status: int


@dataclass
class RawBody:
    content: bytes


@dataclass
class Stall:
    """No response until the server stops."""

    started: Event = field(default_factory=Event)


def build_output(*commands):
    return Output({"commands": list(commands)})


def set_field(name, value):
    return {"command": "set_field", "field": name, "value": value}


class LlmServer(ThreadingHTTPServer):
    """Sends `responses` in order, then repeats the last. `requests` has the JSON bodies."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.responses, self.requests, self.api_keys = deque(), [], set()
        self.stopped = Event()
        url = f"http://127.0.0.1:{self.server_port}"
        self.environment = {
            "OPENAI_BASE_URL": f"{url}/v1",
            "ANTHROPIC_BASE_URL": url,
            "GOOGLE_GEMINI_BASE_URL": url,
            **dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"], API_KEY),
            **dict.fromkeys(["NO_PROXY", "no_proxy"], "127.0.0.1"),
            "PYDANTIC_AI_NO_VERSION_CHECK": "1",
        }

    def __enter__(self):
        Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def set_responses(self, *responses):
        self.responses = deque(responses)


class _RequestHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        server.requests.append(request)
        for header in ("Authorization", "x-api-key", "x-goog-api-key"):
            if value := self.headers[header]:
                server.api_keys.add(value.removeprefix("Bearer "))
        response = server.responses.popleft() if len(server.responses) > 1 else server.responses[0]
        match response:
            case Stall():
                response.started.set()
                server.stopped.wait()
                self.close_connection = True
            case HttpError(status):
                error = {"message": f"Error for the key {API_KEY}", "code": status}
                self._send_body(status, json.dumps({"error": error}).encode())
            case RawBody(content):
                self._send_body(200, content)
            case _:
                endpoint = self.path.partition("?")[0].rpartition("/")[2].rpartition(":")[2]
                body = _BODY_BUILDERS[endpoint](request, response, f"id{len(server.requests)}")
                self._send_body(200, json.dumps(body).encode())

    def _send_body(self, status, content):
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("retry-after-ms", "1")
        self.end_headers()
        self.wfile.write(content)


def _resolve_output(response, tool_names):
    """Return structured output as a call of the output tool, or as text if there is none."""
    if not isinstance(response, Output) or response.tool:
        return response
    return Output(response.value, tool_names[0]) if tool_names else Text(json.dumps(response.value))


def _build_chat_completion(request, response, call_id):
    message = {"role": "assistant", "content": None}
    match _resolve_output(
        response, [tool["function"]["name"] for tool in request.get("tools", [])]
    ):
        case Output(value, tool):
            function = {"name": tool, "arguments": json.dumps(value)}
            message["tool_calls"] = [{"id": call_id, "type": "function", "function": function}]
        case Text(text):
            message["content"] = text
        case Refusal():
            message["refusal"] = "I cannot help with that."
    choice = {"index": 0, "message": message, "finish_reason": "stop"}
    return {
        "id": call_id,
        "object": "chat.completion",
        "created": 1,
        "model": request["model"],
        "choices": [choice],
    }


def _build_openai_response(request, response, call_id):
    item = {"id": call_id, "type": "message", "role": "assistant", "status": "completed"}
    match _resolve_output(response, [tool["name"] for tool in request.get("tools", [])]):
        case Output(value, tool):
            item = {"id": call_id, "type": "function_call", "call_id": call_id, "name": tool}
            item["arguments"] = json.dumps(value)
        case Text(text):
            item["content"] = [{"type": "output_text", "text": text, "annotations": []}]
        case Refusal():
            item["content"] = [{"type": "refusal", "refusal": "I cannot help with that."}]
    return {
        "id": call_id,
        "object": "response",
        "created_at": 1,
        "status": "completed",
        "model": request["model"],
        "output": [item],
    }


def _build_anthropic_message(request, response, call_id):
    match _resolve_output(response, [tool["name"] for tool in request.get("tools", [])]):
        case Output(value, tool):
            content = [{"type": "tool_use", "id": call_id, "name": tool, "input": value}]
            stop_reason = "tool_use"
        case Text(text):
            content, stop_reason = [{"type": "text", "text": text}], "end_turn"
        case Refusal():
            content, stop_reason = [], "refusal"
    return {
        "id": call_id,
        "type": "message",
        "role": "assistant",
        "model": request["model"],
        "content": content,
        "stop_reason": stop_reason,
        "usage": {"input_tokens": 1, "output_tokens": 1},
    }


def _build_gemini_content(request, response, call_id):
    tools = [tool for group in request.get("tools", []) for tool in group["functionDeclarations"]]
    match _resolve_output(response, [tool["name"] for tool in tools]):
        case Output(value, tool):
            parts = [{"functionCall": {"name": tool, "args": value}}]
        case Text(text):
            parts = [{"text": text}]
        case Refusal():
            return {"responseId": call_id, "candidates": [{"finishReason": "SAFETY"}]}
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    return {"responseId": call_id, "candidates": [candidate]}


_BODY_BUILDERS = {
    "completions": _build_chat_completion,
    "responses": _build_openai_response,
    "messages": _build_anthropic_message,
    "generateContent": _build_gemini_content,
}


@pytest.fixture
def llm_server(monkeypatch):
    """A running `LlmServer`, with the environment directing every provider's client to it."""
    with LlmServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server
