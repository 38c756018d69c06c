"""Writing a file so that a reader, or a crash, finds either the old one or the new."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rtdp_planner.errors import InputError


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """A temporary path that takes the file's place once it is whole."""
    partial = file.with_name(f".partial-{os.getpid()}{file.suffix}")
    try:
        yield partial
        with partial.open("rb") as written:
            os.fsync(written.fileno())
        partial.replace(file)
    except OSError as error:
        raise InputError(f"cannot write {file} ({error.strerror}); choose another path") from error
    finally:
        if os.path.exists(partial):
            partial.unlink()


def refuse_input_as_output(output: str | os.PathLike[str], inputs: Iterable[Path]) -> None:
    """Raise an `InputError` if writing `output` would replace an input, by any path or link."""
    file = Path(output).expanduser()
    for source in inputs:
        if os.path.exists(file) and os.path.exists(source) and file.samefile(source):
            raise InputError(
                f"writing {file} would replace the input {source}; choose another path"
            )
