"""Writing files without destroying any.

Each file that is written carries a checksum of itself, where its format allows a comment. Only a
file whose checksum holds is ever replaced, and a reader or a crash finds the old one or the new.
"""

import fcntl
import hashlib
import os
import re
import shutil
import struct
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from rtdp_planner.errors import InputError

FilePath = str | os.PathLike[str]

_MAX_BYTES = 2**28  # more than any file that is written here
_PARTIAL = re.compile(r"\.partial-\d+\.(tmp|png|jpe?g|svg|pdf|gif|ya?ml)", re.IGNORECASE)


def _png_text(text: bytes) -> bytes:
    chunk = b"tEXtComment\0" + text
    return struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))


# For each format: the length of the trailer that must stay last, and how a comment is written.
_COMMENTS: dict[str, tuple[int, Callable[[bytes], bytes]]] = {
    "gif": (1, lambda text: b"\x21\xfe" + bytes([len(text)]) + text + b"\0"),
    "jpeg": (2, lambda text: b"\xff\xfe" + struct.pack(">H", len(text) + 2) + text),
    "json": (1, lambda text: b', "checksum": "%s"' % text),
    "pdf": (0, lambda text: b"%% %s\n" % text),
    "png": (12, _png_text),
    "xml": (0, lambda text: b"<!-- %s -->\n" % text),
    "yaml": (0, lambda text: b"# %s\n" % text),
}


def check_output(
    path: FilePath, inputs: Iterable[FilePath] = (), own: Callable[[Path], bool] = lambda _: False
) -> Path:
    """The path, if writing there would lose nothing; otherwise an `InputError`.

    `own` recognises a file without a checksum that may be replaced all the same.
    """
    file = Path(os.path.expanduser(path))
    if not os.path.isdir(file.parent):
        raise InputError(f"cannot write {file}; create the folder {file.parent} first")
    if not os.path.exists(file):
        return file
    for source in map(os.path.expanduser, inputs):
        if os.path.exists(source) and file.samefile(source):
            raise InputError(
                f"writing {file} would replace the input {source}; choose another path"
            )
    if not file.is_file():
        raise InputError(f"cannot write {file}, which is not a regular file; choose another path")
    if not os.access(file, os.W_OK):
        raise InputError(f"cannot write {file}, which is read-only; choose another path")
    if file.stat().st_size and not (is_own(file) or own(file)):
        raise InputError(
            f"writing {file} would replace a file that has been edited, or that this version of "
            "rtdp_planner did not write; choose another path, or move the file away"
        )
    return file


def write_file(path: FilePath, content: bytes, form: str, inputs: Iterable[FilePath] = ()) -> Path:
    """Write a file of one of the formats in `_COMMENTS`, if `check_output` allows it."""
    file = check_output(path, inputs)
    replace_file(file, content, form)
    return file


def replace_file(file: Path, content: bytes, form: str) -> None:
    """`write_file` for a caller that has made its own check."""
    target = Path(os.path.realpath(file))
    partial = target.with_name(f".partial-{os.getpid()}.tmp")
    try:
        with _locked(target.parent) as folder:
            try:
                _remove_partial_files(target.parent)
                with partial.open("xb") as stream:
                    stream.write(_with_checksum(content, form))
                    stream.flush()
                    os.fsync(stream.fileno())
                if target.exists():
                    shutil.copymode(target, partial)
                partial.replace(target)
                os.fsync(folder)
            finally:
                partial.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"cannot write {file} ({error.strerror}); choose another path") from error


def is_own(file: Path) -> bool:
    """Whether the file is, byte for byte, as `write_file` left it."""
    try:
        content = file.read_bytes() if file.is_file() and file.stat().st_size < _MAX_BYTES else b""
    except OSError:
        return False
    for form, (trailer, _) in _COMMENTS.items():
        end = len(content) - trailer
        start = end - len(_with_checksum(b"", form))
        if start >= 0 and _with_checksum(content[:start] + content[end:], form) == content:
            return True
    return False


def _with_checksum(content: bytes, form: str) -> bytes:
    trailer, comment = _COMMENTS[form]
    digest, end = hashlib.sha256(content).hexdigest()[:16], max(len(content) - trailer, 0)
    return content[:end] + comment(f"written by rtdp_planner, {digest}".encode()) + content[end:]


@contextmanager
def _locked(folder: Path) -> Iterator[int]:
    """Saves into one folder take turns, so any partial file that is found there is abandoned."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield descriptor
    finally:
        os.close(descriptor)


def _remove_partial_files(folder: Path) -> None:
    for name in filter(_PARTIAL.fullmatch, os.listdir(folder)):
        with suppress(OSError):  # In a shared folder it may be another user's.
            (folder / name).unlink()
