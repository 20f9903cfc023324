"""What goes wrong between a page and its kernel."""

from playwright.sync_api import expect

from tests.browser.exploring import SHOW, explore, run_prediction

# Loses the first message each way and every seventh after, and all that a background thread sends.
UNRELIABLE = """
import itertools, threading
send, receive, sent, received = w._send, w._handle_custom_msg, itertools.count(), itertools.count()
def unreliable_send(message, buffers=None):
    if threading.current_thread() is threading.main_thread() and (message["method"] != "custom" or next(sent) % 7):
        send(message, buffers)
w._send = unreliable_send
w._handle_custom_msg = lambda *message: next(received) % 7 and receive(*message)
"""


def test_the_widget_works_although_messages_are_lost(lab):
    widget = lab.show(f"w = {SHOW}\n{UNRELIABLE}\nw")
    run_prediction(widget)
    explore(widget)
    expect(widget.root).not_to_contain_text("Waiting for the kernel")


def test_training_ends_when_the_view_that_started_it_is_removed(lab):
    widget = lab.show(f"w = {SHOW}\nw.selected, w.tab = 'train', 'run'\nw")
    widget.panel.get_by_label("Times").fill("1000000")
    widget.panel.get_by_role("button", name="Run", exact=True).click()
    expect(widget.panel.get_by_role("figure")).to_be_visible()
    expect(lab.show("w").panel).to_contain_text("Cancelled")
