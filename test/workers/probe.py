"""The example's loop with a handler that does what each job's body says: QUEUE BATCH LEASE."""

import sys

from dbqueue_worker import Job, Postpone, Reject, work


def handle(job: Job) -> object:
    print(f"start {job.id} attempt {job.attempt}", flush=True)
    action = job.body.get("do")
    if action == "hold":
        sys.stdin.readline()
    elif action == "fail":
        raise RuntimeError("no\0 luck \ud800")
    elif action == "reject":
        raise Reject("never")
    elif action == "postpone":
        raise Postpone(3600)
    elif action == "return NUL":
        return "a\0"
    elif action == "return a cycle":
        job.body["self"] = job.body
        return job.body
    elif action == "echo":
        return {"id": job.id, "number": job.number, "subject": job.subject, "headers": job.headers,
                "body": job.body, "next": job.body["n"] + 1}
    return None


work(sys.argv[1], handle, batch=int(sys.argv[2]), lease=float(sys.argv[3]))
