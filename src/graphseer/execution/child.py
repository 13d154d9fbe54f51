"""What a worker process runs: calls arrive on standard input, and answers leave on its output."""

import faulthandler
import gc
import os
import pickle
import queue
import sys
import threading
import traceback
from typing import IO

import cloudpickle

IDLE_SECONDS = 60


def send(stream: IO[bytes], message: bytes) -> None:
    stream.write(len(message).to_bytes(8))
    stream.write(message)
    stream.flush()


def receive(stream: IO[bytes]) -> bytes:
    """Raises EOFError if the other side has gone."""
    size = int.from_bytes(stream.read(8))
    if not size or len(message := stream.read(size)) < size:
        raise EOFError
    return message


def serve() -> None:
    gc.set_threshold(10_000)  # as in the command line
    calls: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(2, 1)  # whatever a library prints must not pass for an answer

    def listen() -> None:
        try:
            while True:
                calls.put(receive(incoming))
        finally:
            os._exit(0)  # the parent has gone, however it ended

    threading.Thread(target=listen, daemon=True).start()
    try:
        while True:
            send(outgoing, _answer(calls.get(timeout=IDLE_SECONDS), nowhere))
    except (queue.Empty, BrokenPipeError):
        os._exit(0)


def _answer(call: bytes, nowhere: int) -> bytes:
    try:
        function, argument, seconds = pickle.loads(call)
        if seconds:
            # The parent keeps the time. Should it be killed, this ends code that never lets
            # `listen` run.
            faulthandler.dump_traceback_later(2 * seconds, exit=True, file=nowhere)
        return cloudpickle.dumps((function(argument), None))
    except Exception as error:
        error.add_note(f"In a worker process:\n{traceback.format_exc()}")
        return cloudpickle.dumps((None, error))
    finally:
        faulthandler.cancel_dump_traceback_later()
        sys.stdout.flush()
