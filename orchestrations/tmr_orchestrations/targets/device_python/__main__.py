"""The reading process. It writes one pickle: the runs, or the text of why there are none."""

import importlib
import os
import pickle
import signal
import sys
from types import FrameType
from typing import NoReturn

from tmr_orchestrations.targets.device_python.chip_run import Unusable
from tmr_runtime.base.sites import raised_at


def _give_up(_: int, frame: FrameType | None) -> NoReturn:
    raise TimeoutError("it is still being read; if it is only long, raise --time-limit")


def main(reader: str, seconds: str, *words: str) -> None:
    signal.signal(signal.SIGALRM, _give_up)
    signal.setitimer(signal.ITIMER_REAL, float(seconds))
    sys.dont_write_bytecode = True  # the user's folders are only read
    with os.fdopen(os.dup(1), "wb") as answer:
        os.dup2(2, 1)  # what the user's code prints must not end up in the answer
        try:
            runs = importlib.import_module(f"{__package__}.{reader}").read(*words)
        except Unusable as error:
            runs = str(error)
        except BaseException as error:  # pytest.skip raises no Exception
            runs = f"it cannot be loaded: {type(error).__name__}: {error}{raised_at(error)}"
        signal.setitimer(signal.ITIMER_REAL, 0)
        answer.write(pickle.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
