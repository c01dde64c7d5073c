"""Clients that visit a service at random times."""

import random
import threading
from contextlib import contextmanager
from http.client import HTTPException
from subprocess import SubprocessError

MOST_FAILED = 0.05  # a reload may drop a few requests


@contextmanager
def load(service, clients, seed, may_fail=False):
    done, visits, failures = threading.Event(), [0] * clients, []

    def client(number):
        chance = random.Random(f"{seed} {number}")
        while not done.wait(chance.uniform(0, 2 * service.pause)):
            visits[number] += 1
            try:
                service.visit(chance)
            except (AssertionError, HTTPException, OSError, SubprocessError) as error:
                failures.append(repr(error))

    threads = [threading.Thread(target=client, args=[number]) for number in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()
    if len(failures) > MOST_FAILED * sum(visits) and not may_fail:
        raise RuntimeError(f"{len(failures)} of {sum(visits)} visits failed: {failures[-1]}")
