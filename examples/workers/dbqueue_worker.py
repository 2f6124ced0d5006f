"""A worker loop for dbqueue, on psycopg 3. Copy this file as it is; worker.py shows its use.

The handler runs in a second thread, one job at a time. The main thread has the connection, and
keeps the leases alive meanwhile. Each statement commits by itself.
"""

import json
import logging
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, Optional

import psycopg
from psycopg.rows import DictRow, dict_row

log = logging.getLogger("dbqueue")

# The wait is short because an idle worker notices a signal only when it ends.
RECEIVE = """
    SELECT receipt, msg_id, msg_no, msg_attempts, msg_subject, msg_headers::text, body::text
    FROM dbqueue.receive(%s, %s, lease => make_interval(secs => %s), wait => '1 s')"""
EXTEND = """
    SELECT receipt FROM unnest(%s::text[]) receipt
    WHERE dbqueue.extend_lease(%s, receipt, make_interval(secs => %s))"""
COMPLETE = "SELECT dbqueue.complete(%s, %s, %s::jsonb) AS held"
NACK = "SELECT dbqueue.nack(%s, %s, reason => %s, retry => %s) AS held"
RELEASE = "SELECT dbqueue.release(%s, %s, make_interval(secs => %s)) AS held"

# The SQLSTATEs that say that the call itself is wrong, so that it is no use to repeat it.
REFUSALS = ("0A", "22", "23", "3F", "42", "54", "55000")


@dataclass(frozen=True)
class Job:
    id: int
    number: int  # msg_no, which is unique in the queue and the same in every attempt
    attempt: int  # from 1
    subject: Optional[str]
    headers: dict[str, Any]
    body: Any  # a number with a fraction is a Decimal


class Reject(Exception):
    """Raise this to make the job a dead letter at once."""


class Postpone(Exception):
    """Raise this to have the job again after so many seconds. It spends no attempt."""

    def __init__(self, seconds: float) -> None:
        super().__init__(seconds)
        self.seconds = seconds


def work(queue: str, handle: Callable[[Job], object], *,
         conninfo: str = "", batch: int = 1, lease: float = 30) -> None:
    """Calls handle for each job, until SIGTERM or SIGINT. Call it from the main thread.

    What handle returns is the job's result, and an exception fails the attempt. The worker takes
    up to batch jobs at a time. If it dies, they come back within lease seconds.
    """
    worker = _Worker(_Database(conninfo), queue, handle, batch, lease)

    def stop(*_: object) -> None:
        worker.is_stopping = True
        for number in previous:
            signal.signal(number, signal.SIG_DFL)  # a second signal ends the process at once

    previous = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        for number in previous:
            signal.signal(number, stop)
        worker.database.connect()  # not tried again, since the settings may be mistyped
        worker.run()
    finally:
        worker.database.close()
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Database:
    """A connection that is made again whenever it fails."""

    def __init__(self, conninfo: str) -> None:
        self.conninfo = conninfo
        self.connection: Optional[psycopg.Connection[DictRow]] = None

    def query(self, sql: str, values: tuple[object, ...],
              give_up: Callable[[], bool] = lambda: False) -> list[DictRow]:
        """Tries until the server answers or refuses. After giving up, it returns no rows."""
        pause = 0.1
        while not give_up():
            try:
                return self.connect().execute(sql, values).fetchall()
            except psycopg.DatabaseError as error:
                # An error with no SQLSTATE is the driver's, such as a lost connection.
                if (error.sqlstate.startswith(REFUSALS) if error.sqlstate
                        else not isinstance(error, psycopg.OperationalError)):
                    raise
                log.warning("reconnecting in %g s: %s", pause, error)
                self.close()
                time.sleep(pause)
                pause = min(pause * 2, 2)
        return []

    def connect(self) -> psycopg.Connection[DictRow]:
        # Keepalives find a server that has vanished. Prepared statements would not suit PgBouncer.
        self.connection = self.connection or psycopg.connect(
            self.conninfo, autocommit=True, row_factory=dict_row, prepare_threshold=None,
            client_encoding="utf8", connect_timeout=10, keepalives_idle=10, keepalives_interval=1)
        return self.connection

    def close(self) -> None:
        if self.connection:
            self.connection.close()
        self.connection = None


class _Worker:
    def __init__(self, database: _Database, queue: str, handle: Callable[[Job], object],
                 batch: int, lease: float) -> None:
        self.database = database
        self.queue = queue
        self.handle = handle
        self.batch = batch
        self.lease = lease
        self.is_stopping = False
        self.unstarted: list[DictRow] = []
        self.leased_at = 0.0

    def run(self) -> None:
        with ThreadPoolExecutor(max_workers=1) as thread:
            while self.unstarted or not self.is_stopping:
                if not self.unstarted:
                    self.receive()
                self.tend_leases()
                if self.unstarted and not self.is_stopping:
                    message = self.unstarted.pop(0)
                    outcome = thread.submit(self.perform, message)
                    while wait([outcome], timeout=0.1).not_done:
                        self.tend_leases(message)
                    self.report(message, outcome)

    def receive(self) -> None:
        self.leased_at = time.monotonic()
        self.unstarted = self.database.query(RECEIVE, (self.queue, self.batch, self.lease),
                                             give_up=lambda: self.is_stopping)

    def tend_leases(self, *running: DictRow) -> None:
        """Extends the leases when a third of their time is gone, and gives back unwanted jobs."""
        while self.is_stopping and self.unstarted:
            self.settle(self.unstarted.pop(0), RELEASE, 0)

        receipts = [message["receipt"] for message in (*running, *self.unstarted)]
        if receipts and time.monotonic() - self.leased_at >= self.lease / 3:
            self.leased_at = time.monotonic()
            rows = self.database.query(EXTEND, (receipts, self.queue, self.lease))
            held = {row["receipt"] for row in rows}

            # After an outage, another worker may have these jobs.
            for message in [m for m in self.unstarted if m["receipt"] not in held]:
                self.unstarted.remove(message)
                self.settle(message, RELEASE, 0)

    def perform(self, message: DictRow) -> Optional[str]:
        result = self.handle(Job(
            id=message["msg_id"], number=message["msg_no"], attempt=message["msg_attempts"],
            subject=message["msg_subject"], headers=_from_json(message["msg_headers"] or "{}"),
            body=_from_json(message["body"])))
        return None if result is None else _to_json(result)

    def report(self, message: DictRow, outcome: Future[Optional[str]]) -> None:
        error = outcome.exception()
        try:
            if error is None:
                self.settle(message, COMPLETE, outcome.result())
            elif isinstance(error, Postpone):
                self.settle(message, RELEASE, error.seconds)
            else:
                self.fail(message, error, retry=not isinstance(error, Reject))
        except psycopg.Error as refusal:
            # Such as a result that jsonb cannot hold, or Reject with no dead-letter queue.
            self.fail(message, refusal, retry=True)

    def fail(self, message: DictRow, error: BaseException, retry: bool) -> None:
        log.error("job %d failed", message["msg_id"], exc_info=error)
        # PostgreSQL's text can hold neither NUL nor half of a surrogate pair.
        reason = f"{type(error).__name__}: {error}".replace("\0", "")
        self.settle(message, NACK, reason.encode(errors="replace").decode(), retry)

    def settle(self, message: DictRow, sql: str, *values: object) -> None:
        if not self.database.query(sql, (self.queue, message["receipt"], *values))[0]["held"]:
            log.warning("job %d is no longer held by this worker", message["msg_id"])


def _from_json(text: str) -> Any:
    return json.loads(text, parse_float=Decimal)


def _to_json(value: object) -> str:
    """Like json.dumps, which cannot write a Decimal as a number."""
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, dict):
        return "{%s}" % ",".join(f"{_to_json(str(k))}:{_to_json(v)}" for k, v in value.items())
    if isinstance(value, (list, tuple)):
        return "[%s]" % ",".join(map(_to_json, value))
    return json.dumps(value, allow_nan=False)
