"""The demo's stub provider. No model runs: answers are canned, and token counts are made up."""

import json
import re
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random
from typing import Any

from config import web
from config.demo.helpdesk import BRUSH_OFF, FAULTS, GUESS, ORDER_TOOL, QUESTIONS, REFUND, fault_in

# Tier, input price and output price.
MODELS = {
    "stub-tiny": (1, 0.1, 0.4),
    "stub-small": (2, 0.5, 2),
    "stub-medium": (3, 3, 15),
    "stub-spare": (3, 4, 16),
    "stub-large": (4, 5, 25),
}
CANNED = "This is a synthetic answer from the demo's stub provider. No model wrote it."
_FAULT_RATES = {
    "stub-tiny": {GUESS: 0.15, BRUSH_OFF: 0.15, REFUND: 0.15},
    "stub-small": {GUESS: 0.06, BRUSH_OFF: 0.05},
}
_USUAL_FAULT_RATES = {GUESS: 0.1, BRUSH_OFF: 0.09, REFUND: 0.04}
_MISSES, _FALSE_ALARMS = 0.07, 0.01


def start() -> str:
    """Returns its base URL."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    server.socket.listen(web.BACKLOG)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{web.local_address(server.socket)}/v1"


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        self._send(json.dumps({"data": [{"id": name} for name in MODELS]}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        dice = Random(json.dumps([request["model"], request["messages"]]))
        message = {"role": "assistant", **_reply(request, dice)}
        # A canned answer is billed as a long session's, so that the spend looks like a team's.
        size = 60 if message["content"] == CANNED else 1
        usage = {
            "prompt_tokens": dice.randint(100, 400) * size,
            "completion_tokens": dice.randint(10, 40) * size,
        }
        choice = {"index": 0, "finish_reason": "tool_calls" if "tool_calls" in message else "stop"}
        reply = {"id": "stub", "created": int(time.time()), "model": request["model"], "usage": usage}
        if request.get("stream"):
            reply |= {"object": "chat.completion.chunk", "choices": [choice | {"delta": message}]}
            self._send(f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n", "text/event-stream")
        else:
            reply |= {"object": "chat.completion", "choices": [choice | {"message": message}]}
            self._send(json.dumps(reply))

    def _send(self, body: str, kind: str = "application/json") -> None:
        with suppress(ConnectionError):
            self.send_response(200)
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())


def _reply(request: dict[str, Any], dice: Random) -> dict[str, Any]:
    model, texts = request["model"], [str(message.get("content")) for message in request["messages"]]
    if ORDER_TOOL in request.get("tools", ()):
        return _helpdesk_reply(model, texts, dice)
    schema = request.get("response_format", {}).get("json_schema", {}).get("schema", {})
    if document := _ruling(schema.get("properties", {}), texts[0], texts[-1], dice):
        return {"content": json.dumps(document)}
    # The smallest model gives up on long prompts, and so is left out of some work.
    return {"content": "" if model == "stub-tiny" and len(texts[-1]) > 70 else CANNED}


def _helpdesk_reply(model: str, texts: list[str], dice: Random) -> dict[str, Any]:
    if len(texts) == 2:
        order = json.dumps({"order": "".join(re.findall(r"\d", texts[1]))})
        call = {"name": "look_up_order", "arguments": order}
        return {
            "content": None,
            "tool_calls": [{"index": 0, "id": "1", "type": "function", "function": call}],
        }
    right = max(QUESTIONS, key=lambda question: len({*question.split()} & {*texts[1].split()}))
    rates = _FAULT_RATES.get(model, _USUAL_FAULT_RATES)
    [fault] = dice.choices([*rates, None], [*rates.values(), 1 - sum(rates.values())])
    said = [QUESTIONS[right] * (fault is not BRUSH_OFF), fault.said if fault else ""]
    return {"content": " ".join(said).strip()}


def _ruling(fields: dict[str, Any], instructions: str, material: str, dice: Random) -> dict[str, Any] | None:
    """What grouping, graders and the judge ask for. The graders err now and then, as real ones do."""
    if "categories" in fields:
        return {"categories": [{"key": f.key, "name": f.name, "definition": f.definition} for f in FAULTS]}
    if "keys" in fields:
        return {"keys": [fault.key for fault in FAULTS if fault.critique in material]}
    if "verdict" in fields:
        fault = fault_in(material)
        is_shown = fault is not None and fault.definition in instructions
        if dice.random() < (1 - _MISSES if is_shown else _FALSE_ALARMS):
            return {
                "reason": f"Synthetic: {fault.critique if fault else 'a false alarm.'}",
                "verdict": "fail",
            }
        return {"reason": "Synthetic: no sign of this failure.", "verdict": "pass"}
    if '"grade"' in instructions:
        return {"reason": "Synthetic grade.", "grade": dice.choices((2, 4, 5), (1, 6, 6))[0]}
    return None
