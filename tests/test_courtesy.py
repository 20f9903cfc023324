from threading import Thread

from graphwidget import courtesy
from graphwidget.courtesy import right_of_way

PATIENCE_SECONDS = 20


def waiting_thread():
    thread = Thread(target=right_of_way.wait, daemon=True)
    thread.start()
    return thread


def test_other_threads_wait_until_the_right_of_way_is_given_up(monkeypatch):
    monkeypatch.setattr(courtesy, "_LONGEST_WAIT_SECONDS", 600)
    with right_of_way.taken():
        right_of_way.wait()
        other = waiting_thread()
        other.join(0.05)
        assert other.is_alive()
    other.join(PATIENCE_SECONDS)
    assert not other.is_alive()


def test_the_holder_can_wait_for_a_thread_that_waits_for_it():
    with right_of_way.taken():
        other = waiting_thread()
        other.join(PATIENCE_SECONDS)
        assert not other.is_alive()
