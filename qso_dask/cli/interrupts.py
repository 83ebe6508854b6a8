"""Ending a command cleanly on Ctrl-C, `kill`, `scancel` or a closed terminal."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import typer


@contextmanager
def interruptible(advice: str) -> Iterator[None]:
    """Unwind the block at the first signal, then print `advice` and exit with 128 + its number.

    Only a third signal cuts short the cancelling of jobs and the saving of results.
    """
    received: list[int] = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if len(received) != 2:
            raise KeyboardInterrupt

    # Under nohup, a closed terminal must go on being ignored.
    hang_up = [signal.SIGHUP] if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN else []
    before = {n: signal.signal(n, interrupt) for n in (signal.SIGINT, signal.SIGTERM, *hang_up)}
    try:
        yield
    except BaseException:
        if not received:
            raise
        with suppress(OSError):
            typer.echo(f"\nInterrupted. {advice}", err=True)
        raise typer.Exit(128 + received[0]) from None
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
