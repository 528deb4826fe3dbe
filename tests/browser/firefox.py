"""Stock Firefox, which Playwright cannot drive, through Mozilla's own Marionette."""

import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

from marionette_driver import Wait
from marionette_driver.marionette import Marionette
from mozprofile import Profile

from .hosts import PATIENCE_SECONDS

FIREFOX = next(filter(None, map(shutil.which, ("firefox-esr", "firefox"))), None)


class Page:
    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def wait_for(self, expression):
        """The first value of the expression that is true."""
        patience = Wait(self.driver, timeout=3 * PATIENCE_SECONDS)
        return patience.until(lambda _: self.evaluate(expression), message=expression)


@contextmanager
def firefox(home):
    """A page in a browser that can look no name up, so that it reaches only loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    preferences = {"marionette.port": port, "network.dns.disabled": True, "network.proxy.type": 0}
    profile = Profile(str(home / "profile"), preferences=preferences, restore=False)
    process = subprocess.Popen(
        [FIREFOX, "--headless", "--marionette", "--no-remote", "--profile", profile.profile],
        env={"HOME": str(home), "PATH": os.environ["PATH"]},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        driver = Marionette("127.0.0.1", port)
        driver.start_session(timeout=3 * PATIENCE_SECONDS)
        try:
            driver.set_window_rect(width=1280, height=1000)
            yield Page(driver)
        finally:
            driver.delete_session()
    finally:
        process.terminate()
        process.wait()
