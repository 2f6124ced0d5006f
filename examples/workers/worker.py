"""Run with python3 worker.py; it connects as the PG* variables say."""

from dbqueue_worker import Job, Reject, work


def send_email(job: Job) -> object:
    address = job.body["to"]
    if "@" not in address:
        raise Reject(f"{address} is not an address")
    print(f"job {job.id}: sending an email to {address}", flush=True)
    return {"sent_to": address}


work("emails", send_email)
