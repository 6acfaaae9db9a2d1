"""rosbag2's SQLite files."""

import shutil
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from uw_omni_depth.io.bags.storage import Contents, Stored, Topic, Wanted, decompressing


def contents(path: Path) -> Contents:
    return Contents.count(_rows(path, None, "x''"))


def messages(path: Path, wanted: Wanted) -> Iterator[Stored]:
    return _rows(path, wanted, "data")


def _rows(path: Path, wanted: Wanted, data: str) -> Iterator[Stored]:
    with _opened(path) as database:
        rows = database.execute("SELECT id, name, type FROM topics")
        topics = {int(number): Topic(name, kind) for number, name, kind in rows}
        chosen = ",".join(str(n) for n in topics if wanted is None or topics[n] in wanted)
        # A row at a time: a cursor reads ahead, and would lose the last row before any damage.
        query = (
            f"SELECT id, topic_id, timestamp, {data} FROM messages "
            f"WHERE id > ? AND topic_id IN ({chosen}) ORDER BY id LIMIT 1"
        )
        last = -1
        while row := database.execute(query, (last,)).fetchone():
            last, topic, time_ns, blob = row
            if not isinstance(blob, bytes) or not isinstance(time_ns, int):
                raise ValueError("a row is broken")
            yield Stored(topics[topic], time_ns, blob)


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    with ExitStack() as stack:
        if path.suffix.lower() != ".db3":
            packed, path = path, Path(stack.enter_context(tempfile.TemporaryDirectory()), "bag")
            with packed.open("rb") as source, path.open("wb") as target:
                shutil.copyfileobj(decompressing(source, "zstd"), target)
        # After a power cut the last messages are in the write-ahead log, which `immutable` skips.
        # Without locks or shared memory, reading it changes no file.
        logged = Path(f"{path}-wal").exists()
        address = (
            f"{path.resolve().as_uri()}?{'mode=ro&vfs=unix-none' if logged else 'immutable=1'}"
        )
        # One thread may read ahead, and another give up on the rest and close it.
        database = sqlite3.connect(address, uri=True, check_same_thread=False)
        stack.callback(database.close)
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        # Otherwise SQLite refuses all of a file that is shorter than its header says.
        database.execute("PRAGMA writable_schema = ON")
        yield database
