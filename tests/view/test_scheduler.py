"""Background work, in a host that drops what workers send and in one that has no threads."""

import gc
import io
import sys
import threading
import weakref

import pytest
from PIL import Image

import graphwidget as gw
from graphwidget import scheduler
from graphwidget.scheduler import Lock, Scheduler, Urgency, checkpoint
from tests.front_end import PATIENCE_SECONDS, FrontEnd
from tests.sharing.saved import PARTS, REGRESSION, unpacked
from tests.sketch import layers, sketch

COUNTING = (
    "x Placeholder \n zero Const 0 \n total VariableV2 \n total/Assign Assign total zero \n add AssignAdd total x"
)
ENDLESS = 1_000_000

pytestmark = pytest.mark.filterwarnings("ignore::graphwidget.UninitializedWarning")


def refuse_threads(_thread):
    raise RuntimeError("can't start new thread")


@pytest.fixture(params=["threads", "no threads"])
def show(request, monkeypatch):
    if request.param == "no threads":
        monkeypatch.setattr(threading.Thread, "start", refuse_threads)
    monkeypatch.setattr("graphwidget.widget.host.current_audience", lambda: "app")
    widgets = []

    def shown(source, **options):
        widgets.append(gw.GraphWidget(source, **options))
        return FrontEnd(widgets[-1])

    yield shown
    for widget in widgets:
        widget.close()


def test_requests_that_come_together_are_each_answered_once_in_few_messages(show):
    front = show(sketch(layers(2)))
    query = {"options": front.widget._options(), "path": ""}
    names = ["scope", "shapes"] * 200 + ["unheard of"]
    requests = [{"id": f"n{number}", "request": name, "query": query} for number, name in enumerate(names)]
    front.send({"requests": [*requests, "nonsense"]})
    front.poll_until(lambda: len(front.replies) == len(names))
    batches = [message["replies"] for message in front.messages if message.get("replies")]
    assert sum(map(len, batches)) == len(names)
    assert [key for key, reply in front.replies.items() if "error" in reply] == [f"n{len(names) - 1}"]
    assert len(batches) < len(names) / 4


def test_a_request_that_is_sent_again_gets_its_reply_and_takes_effect_once(show):
    front = show(sketch(COUNTING), feeds={"x": 1})
    query = {"node": "add", "fed": [], "texts": {}, "rounds": 1, "plot": None, "repeats": False}
    for _ in range(2):
        front.replies.clear()
        front.send({"requests": [{"id": "twice", "request": "start_run", "query": query}]})
        assert front.replies["twice"]["reply"]["status"]["run"] == front.status_when()["run"] == 1
    assert front.widget.session.variables["total"] == 1


def test_training_shows_a_moving_plot_and_results_until_it_is_cancelled(show):
    front, seen = show(sketch(COUNTING), feeds={"x": 1}), []
    front.widget.observe(lambda change: seen.append((threading.current_thread(), change.new)), "results")
    front.start("add", rounds=ENDLESS)
    early = front.status_when(lambda status: len(status["curve"]) > 1)
    later = front.status_when(lambda status: status["curve"][-1][0] > early["curve"][-1][0])
    assert later["state"] == "running"
    front.ask("cancel_run")
    ended = front.status_when()
    assert ended["state"] == "cancelled"
    assert front.widget.results["add:0"] == ended["rounds_done"] < ENDLESS
    assert len([results for thread, results in seen if results and thread is threading.current_thread()]) >= 2


def test_the_snapshot_and_the_static_picture_arrive(show, monkeypatch):
    front, png, updates = show(REGRESSION, feeds={"x": [[0.5]]}), io.BytesIO(), []
    monkeypatch.setattr(front.widget._host.fallback, "update", lambda: updates.append(threading.current_thread()))
    Image.new("RGB", (4, 4)).save(png, "PNG")
    front.run("prediction")
    front.ask("drawn")
    assert front.outcome("keep_still", buffers=[png.getvalue()])["reply"] == {}
    front.settle()
    assert threading.current_thread() in updates
    assert set(PARTS) <= set(front.traits)
    assert unpacked(front.traits)[2]["outcomes"]["last_run{}"]["reply"]["status"]["state"] == "done"
    front.widget.fold = False
    front.settle()
    assert [picture["options"]["fold"] for picture in unpacked(front.traits)[2]["pictures"]] == [False]


def test_reset_straight_after_cancel_leaves_nothing_of_the_run(show):
    front = show(sketch(COUNTING), feeds={"x": 1})
    for _ in range(30):
        front.start("add", rounds=ENDLESS)
        front.status_when(lambda status: status["rounds_done"])
        front.ask("cancel_run")
        front.ask("reset_session")
        assert front.ask("last_run")["status"] is None
        assert front.widget.results == {}
        assert front.widget.session.variables["total"] == 0
    front.settle()
    assert front.widget.results == {}


def test_an_observer_that_raises_is_reported_and_the_run_ends(show):
    front = show(sketch(COUNTING), feeds={"x": 1})
    front.widget.observe(lambda change: change.new and change.new["misspelt"], "results")
    status = front.run("add", rounds=3)
    assert (status["state"], front.widget.results["add:0"]) == ("done", 3)
    faults = [message["payload"]["text"] for message in front.messages if message.get("event") == "observer_failed"]
    assert "KeyError: 'misspelt'" in faults[-1]
    assert front.run("add")["run"] == 2


def test_reset_ends_the_training_of_every_widget_on_the_session(show):
    graph = sketch(COUNTING)
    old, new = show(graph, feeds={"x": 1}), show(graph)
    old.start("add", rounds=ENDLESS)
    old.status_when(lambda status: status["rounds_done"])
    new.ask("reset_session")
    assert old.status_when()["state"] == "cancelled"
    assert new.widget.session.variables["total"] == 0


def test_the_interpreters_settings_are_left_alone(show, monkeypatch):
    calls = []
    for module, name in [(sys, "setswitchinterval"), (gc, "disable"), (gc, "enable"), (gc, "freeze")]:
        monkeypatch.setattr(module, name, lambda *_, name=name: calls.append(name))
    front = show(REGRESSION, feeds={"x": [[0.5]]})
    front.ask("shapes", options=front.widget._options(), path="hidden")
    assert front.run("prediction")["state"] == "done"
    assert calls == []


def test_closing_cancels_the_run_ends_the_workers_and_frees_the_graph(monkeypatch):
    monkeypatch.setattr("graphwidget.widget.host.current_audience", lambda: "app")
    others = set(threading.enumerate())
    widget = gw.GraphWidget(sketch(layers(300)), feeds={"x": 1})
    references = [weakref.ref(widget.graph), weakref.ref(widget.graph._model)]
    front = FrontEnd(widget)
    front.start("y", rounds=ENDLESS)
    front.status_when(lambda status: status["rounds_done"])
    threads = set(threading.enumerate()) - others
    assert {thread.name for thread in threads} >= {"graphwidget run", "graphwidget snapshot"}
    widget.close()
    for thread in threads:
        thread.join(PATIENCE_SECONDS)
        assert not thread.is_alive()
    gc.collect()
    assert [reference() for reference in references] == [None, None]
    widget.close()
    assert repr(widget) == "<GraphWidget, closed>"
    with pytest.raises(gw.GraphError, match="closed"):
        widget.to_html("never.html")


def test_results_reach_python_when_no_browser_asks():
    front, arrived = FrontEnd(gw.GraphWidget(sketch(COUNTING), feeds={"x": 1})), threading.Event()
    front.widget.observe(lambda change: change.new.get("add:0") == 2000 and arrived.set(), "results")
    front.start("add", rounds=2000)
    assert arrived.wait(PATIENCE_SECONDS)


def test_without_threads_work_goes_by_urgency_and_a_failure_stops_nothing_else(monkeypatch, caplog):
    monkeypatch.setattr(threading.Thread, "start", refuse_threads)
    work, order = Scheduler(), []
    for urgency in (Urgency.SNAPSHOT, Urgency.RUN, Urgency.ANSWER):
        work.submit(urgency, (1 / 0 for _ in "a"))
        work.submit(urgency, (order.append(name) for name in [urgency.name] * 2))
    while work.seconds_to_next_poll is not None:
        work.advance([])
    assert order == ["ANSWER", "ANSWER", "RUN", "RUN", "SNAPSHOT", "SNAPSHOT"]
    assert caplog.text.count("ZeroDivisionError") == 3


def test_a_worker_pauses_for_a_request_unless_it_holds_what_the_request_needs(monkeypatch):
    monkeypatch.setattr(scheduler, "_LONGEST_PAUSE_SECONDS", PATIENCE_SECONDS)
    monkeypatch.setattr(scheduler, "_LONGEST_TURN_SECONDS", 0)
    work, lock = Scheduler(), Lock()
    holding, serving, passed = threading.Event(), threading.Event(), threading.Event()

    def steps():
        with lock:
            holding.set()
            serving.wait()
            checkpoint()
            passed.set()
        yield

    work.submit(Urgency.ANSWER, steps())
    holding.wait()
    with work.serving():
        serving.set()
        assert not passed.wait(0.05)
        with lock:
            assert passed.is_set()
            assert max(scheduler._serving.values()) > scheduler.time.monotonic()
