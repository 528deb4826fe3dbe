import gc
import queue
import threading
import weakref

import comm
import pytest
from traffic import body, fed, usage

from ctxwidget.core.weak import WeakTable


def open_comms():
    gc.collect()
    return set(comm.get_comm_manager().comms)


def count_objects():
    """All but the entries of weak tables, which wait for a sweep."""
    firsts = (each[0] if type(each) is tuple and each else each for each in gc.get_objects())
    return sum(type(each) is not weakref.ref for each in firsts)


def settle():
    for thread in threading.enumerate():
        if thread.name == "ctxwidget-frame":
            thread.join()


@pytest.mark.slow
def test_dropped_monitors_and_widgets_leave_nothing():
    def make_and_drop(count):
        for _ in range(count):
            monitor = fed()
            monitor.widget()
            for size in range(100, 105):
                monitor.feed(body(usage(size, out=1)))
        del monitor
        settle()
        return open_comms(), set(threading.enumerate())

    comms, threads = make_and_drop(20)
    gc.collect()
    objects = count_objects()
    comms_after, threads_after = make_and_drop(200)
    gc.collect()

    assert comms_after <= comms
    assert threads_after <= threads
    assert count_objects() - objects < 200


def test_a_weak_table_forgets_its_dead_in_batches():
    table, kept = WeakTable(), [threading.Event() for _ in range(1000)]
    while kept:
        table.put(kept.pop(), None)
    assert len(table._entries) <= 40


def test_a_thread_that_collects_a_widget_sends_nothing_itself():
    senders = queue.SimpleQueue()
    widget = fed().widget()
    widget.comm.publish_msg = lambda kind, **_: senders.put((kind, threading.get_ident()))
    gc.disable()
    del widget
    collector = threading.Thread(
        target=lambda: (gc.collect(), sent.append(senders.get(timeout=30)))
    )
    sent = []
    collector.start()
    collector.join()
    gc.enable()

    sent.append(senders.get(timeout=30))
    assert [kind for kind, _ in sent] == ["comm_msg", "comm_close"]
    assert collector.ident not in [sender for _, sender in sent]


def test_either_keeps_the_other_alive():
    monitor = fed(body(usage(90, out=10)))
    unheld = weakref.ref(monitor.widget())
    held = fed(body(usage(40, out=10))).widget()
    comms = open_comms()

    assert {unheld().model_id, held.model_id} <= comms
    held.selected = 1
    assert held.frame["then"][0]["row"]["tokens"] == 50


def test_a_displayed_widget_waits_for_the_page_before_it_goes():
    widget = fed().widget()
    widget._repr_mimebundle_()
    model_id = widget.model_id
    del widget
    assert model_id in open_comms()

    message = {"content": {"data": {"method": "custom", "content": {"is_drawn": True}}}}
    comm.get_comm_manager().comms[model_id].handle_msg(message | {"buffers": []})
    assert model_id not in open_comms()


def test_closing_releases_the_widget_and_the_monitor_goes_on():
    monitor = fed()
    before = open_comms()
    widget = monitor.widget()
    widget.close()
    widget.close()
    closed = weakref.ref(widget)
    del widget
    monitor.feed(body(usage(90, out=10)))

    assert open_comms() <= before
    assert (closed(), monitor.tokens, monitor.faults) == (None, 100, 0)
