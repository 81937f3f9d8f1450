"""Tool calls on Celery workers. Needs celery[redis], and a Redis server. In examples/:

    export REDIS_URL=redis://:PASSWORD@127.0.0.1:6379/0
    celery -A with_celery worker &
    python with_celery.py

The conversation is pickled with its tools' settings, so a worker needs no policy, only the same folders.
Whoever can write to a broker that carries pickles can run code on its workers: keep it private.
"""

import os
import sys
from pathlib import Path

from celery import Celery

from safetools import Conversation, load_policy
from safetools.adapters import workers

url = os.environ.get("REDIS_URL") or sys.exit(__doc__)
app = Celery("with_celery", broker=url, backend=url)
app.conf.update(task_serializer="pickle", accept_content=["pickle", "json"])
run = app.task(workers.run, name="safetools.run")


def call(chat: Conversation, name: str, arguments: str) -> str:
    """`chat.call`, on a worker."""
    return workers.receive(chat, run.delay(chat, name, arguments).get(timeout=60)).text


if __name__ == "__main__":
    chat = load_policy(Path(__file__).with_name("policy.toml")).conversation()
    print(call(chat, "calculator", '{"expression": "0.1 + 0.2"}'))
    print("private:", chat.private)
    print(call(chat, "read_file", '{"path": "sales.csv"}'))
    print("private:", chat.private)
