import signal
import threading

import numpy as np
import pytest

from gputrain import _library

# A shell starts a background job with Ctrl-C ignored, and the tests that interrupt a fit would then never end.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def seeded():
    """An estimator without a random_state draws its seed from NumPy's global generator."""
    np.random.seed(0)


@pytest.fixture
def press_ctrl_c(monkeypatch):
    """Return a function after which the library's next call is interrupted. That call must never end by itself."""
    timer = threading.Timer(0.2, signal.raise_signal, [signal.SIGINT])
    start = _library._Call.start

    def start_and_interrupt(*arguments):
        monkeypatch.setattr(_library._Call, "start", start)
        start(*arguments)
        timer.start()

    yield lambda: monkeypatch.setattr(_library._Call, "start", start_and_interrupt)
    timer.cancel()
