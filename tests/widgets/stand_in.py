"""A stand-in for the browser and the kernel's event loop, in which a test decides when each job runs."""

import asyncio
import threading
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch


class Kernel:
    """Holds back the widgets' threads and timers until they are asked for."""

    def __init__(self):
        self.jobs = []
        self.timers = []
        self._ready = []

    def call_later(self, delay, callback, *arguments):
        self.timers.append(partial(callback, *arguments))

    def call_soon_threadsafe(self, callback, *arguments, context=None):
        self._ready.append(partial(callback, *arguments))

    def is_closed(self):
        return False

    @contextmanager
    def running(self):
        start = threading.Thread.start

        def hold(thread):
            return self.jobs.append(thread) if thread.name == "qfm-widget" else start(thread)

        with patch.object(threading.Thread, "start", hold), patch.object(asyncio, "get_running_loop", lambda: self):
            yield
            while self._ready:
                self._ready.pop(0)()

    def finish(self, index=0):
        with self.running():
            self.jobs.pop(index).run()

    def finish_all(self):
        while self.jobs:
            self.finish()

    def let_time_pass(self):
        with self.running():
            while self.timers:
                self.timers.pop(0)()


class Browser:
    """Knows of a widget only what its messages say, as a page does."""

    def __init__(self, widget, kernel=None):
        self.widget = widget
        self.kernel = kernel or Kernel()
        self.model = {name: value for name, value in widget.get_state().items() if name != "layout"}
        self.replies = []
        send_state = widget.send_state

        def on_state(key=None):
            self.model |= widget.get_state(key)
            send_state(key)

        widget.send_state = on_state
        widget.send = self.replies.append

    @property
    def view(self):
        return self.model["_view"]

    @property
    def status(self):
        return self.model["_status"]

    def set(self, **values):
        self.model |= values
        with self.kernel.running():
            self.widget.set_state(values)

    def send(self, **message):
        with self.kernel.running():
            self.widget._handle_custom_msg(message, [])

    def press(self, name):
        self.send(type="action", name=name)

    def ask(self, **message):
        self.send(id=0, **message)
        return self.replies.pop()
