"""The notebook's side of a widget: what is displayed, what is pushed, and asking questions."""

import json
from types import SimpleNamespace
from unittest import mock

from IPython.core.events import EventManager, available_events


def saved_html(view):
    """The HTML that a notebook stores when `view` is displayed in it."""
    shell = SimpleNamespace(kernel=object())
    shell.events = EventManager(shell, available_events)
    with (
        mock.patch("IPython.get_ipython", return_value=shell),
        mock.patch("IPython.display.display") as display,
    ):
        view._ipython_display_()
    return display.call_args.args[0]["text/html"]


def pushed(widget):
    """The JSON that the page has now. Unlike `widget.frame`, this does not draw what is due."""
    return widget.get_state()["_frame"]


def ask(widget, question):
    """Send a question as the page does, and give the answer."""
    content = {"id": 7, "question": question}
    message = {"content": {"data": {"method": "custom", "content": content}}, "buffers": []}
    with mock.patch.object(widget.comm, "send") as send:
        widget.comm.handle_msg(message)
    reply = send.call_args.kwargs["data"]["content"]
    assert reply["id"] == 7
    return json.loads(reply["answer"])
