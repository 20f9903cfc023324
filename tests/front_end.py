"""Speaks to a widget as its front end does, through a comm that drops whatever a background thread sends."""

import itertools
import json
import threading
import time

PATIENCE_SECONDS = 60
_ids = itertools.count()


class FrontEnd:
    def __init__(self, widget):
        self.widget = widget
        self.traits = {}
        self.replies = {}
        self.messages = []
        self.next_poll_ms = None
        self._thread = threading.current_thread()
        widget._send = self._hear

    def _hear(self, message, buffers=None):
        if threading.current_thread() is not self._thread:
            return
        message = json.loads(json.dumps(message, allow_nan=False))
        self.traits |= message.get("state", {})
        if content := message.get("content"):
            self.messages.append(content)
            self.next_poll_ms = content.get("next_poll_ms", self.next_poll_ms)
            self.replies |= {reply["id"]: reply for reply in content.get("replies", [])}

    def send(self, message, buffers=()):
        self.widget._handle_custom_msg(message, list(buffers))

    def poll_until(self, condition):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition():
            assert self.next_poll_ms is not None, "the kernel says that nothing is in work"
            assert time.monotonic() < deadline
            time.sleep(min(self.next_poll_ms, 10) / 1000)
            self.send({"poll": next(_ids)})

    def settle(self):
        self.poll_until(lambda: self.next_poll_ms is None)

    def outcome(self, request, /, buffers=(), **query):
        request_id = next(_ids)
        self.send({"requests": [{"id": request_id, "request": request, "query": query}]}, buffers)
        self.poll_until(lambda: request_id in self.replies)
        return self.replies.pop(request_id)

    def ask(self, request, /, **query):
        outcome = self.outcome(request, **query)
        assert "reply" in outcome, outcome
        return outcome["reply"]

    def start(self, node, **options):
        query = {"node": node, "fed": [], "texts": {}, "rounds": 1, "plot": None} | options
        return self.ask("start_run", **query, repeats=query["rounds"] > 1)

    def plan(self, node, **options):
        return self.ask("run_plan", **{"node": node, "fed": [], "repeats": False, "plot": None} | options)

    def value(self, status, tensor):
        return self.ask("run_value", run=status["run"], tensor=tensor, slice=None)

    def upload(self, filename, content):
        return self.outcome("upload_feed", buffers=[content], filename=filename)["reply"]["text"]

    def status_when(self, condition=lambda status: status["state"] != "running"):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not condition(status := self.ask("last_run")["status"]):
            assert time.monotonic() < deadline, status
            time.sleep(0.002)
        return status

    def run(self, node, **options):
        started = self.start(node, **options)
        assert started["status"], started
        return self.status_when()
