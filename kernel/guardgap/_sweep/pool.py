"""Spreads a plan's runs over threads for endpoints, processes for simulations, or a cluster."""

import pickle
import sys
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from functools import partial
from itertools import islice
from pathlib import Path

from guardgap._base import spreading
from guardgap._jobs.schedule import Schedule
from guardgap._sweep.budget import Budget
from guardgap._sweep.summarise import RunRecord
from guardgap._sweep.worker import run_batch

_ENDPOINT_WORKERS = 4
_RUNS_WORTH_A_PROCESS = 200
_LARGEST_BATCH = 50
_BATCHES_PER_WORKER = 4

Batch = Callable[[Sequence[int]], list[RunRecord]]


def records(
    plan: Schedule,
    folder: Path,
    metrics: Sequence[str],
    workers: int | None,
    scheduler: str | None,
    budget: Budget,
    go_on: Callable[[RunRecord], bool],
) -> Generator[RunRecord, None, None]:
    """Execute a plan's runs, and yield their records in the order of the runs.

    `go_on` sees each record as soon as it is ready. Once it returns False, no further run begins.
    """
    if scheduler is not None:
        from guardgap._sweep.cluster import connect

        with connect(scheduler, plan, folder, metrics) as cluster:
            window = workers or 2 * cluster.threads
            # A paid run is a task of its own, so that a lost worker costs as little as it can.
            size = 1 if plan.costly else _batch_size(plan, window)
            with ThreadPoolExecutor(window) as threads:
                yield from _in_order(threads, cluster.run_batch, plan.runs, size, window, go_on)
        return
    workers = min(_default_workers(plan) if workers is None else workers, plan.runs)
    if plan.costly or budget.is_limited:
        batch = partial(run_batch, plan, folder, metrics, budget)
        with ThreadPoolExecutor(workers) as threads:
            try:
                yield from _in_order(threads, batch, plan.runs, 1, workers, go_on)
            finally:
                budget.cancel()  # Calls in flight are paid for, so they are waited for and kept.
        return
    batch = partial(run_batch, plan, folder, metrics, None)
    if workers > 1 and (sys.platform == "linux" or _is_picklable(plan)):
        size = _batch_size(plan, workers)
        with spreading.processes(workers, batch) as processes:
            yield from _in_order(processes, spreading.do_work, plan.runs, size, 2 * workers, go_on)
        return
    for index in range(plan.runs):
        (record,) = batch([index])
        more = go_on(record)
        yield record
        if not more:
            return


def _in_order(
    executor: Executor,
    batch: Batch,
    runs: int,
    size: int,
    window: int,
    go_on: Callable[[RunRecord], bool],
) -> Generator[RunRecord, None, None]:
    """Keep `window` batches going, and hold early finishers back until their turn."""
    starts = iter(range(0, runs, size))
    running: dict[Future[list[RunRecord]], int] = {}
    ready: dict[int, list[RunRecord]] = {}
    due, more = 0, True
    while True:
        for start in islice(starts, window - len(running) if more else 0):
            running[executor.submit(batch, range(start, min(start + size, runs)))] = start
        if not running:
            return
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            ready[running.pop(future)] = finished = future.result()
            for record in finished:
                more &= go_on(record)
        while due in ready:
            yield from ready.pop(due)
            due += size


def _batch_size(plan: Schedule, workers: int) -> int:
    return max(1, min(_LARGEST_BATCH, plan.runs // (_BATCHES_PER_WORKER * workers)))


def _default_workers(plan: Schedule) -> int:
    if plan.costly:
        return _ENDPOINT_WORKERS
    return max(1, min(spreading.cores(), plan.runs * plan.weight // _RUNS_WORTH_A_PROCESS))


def _is_picklable(plan: Schedule) -> bool:
    """Whether a spawned process can be sent the plan. One with lambdas in it cannot."""
    try:
        pickle.dumps(plan)
    except (pickle.PicklingError, AttributeError, TypeError):
        return False
    return True
