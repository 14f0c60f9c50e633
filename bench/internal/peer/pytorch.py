"""Times mini-batch steps of logistic regression in PyTorch, eagerly and replayed from a CUDA graph.

The gradient is written out, which takes fewer launches than autograd and an optimiser do. The argument
is a JSON request.
"""

import faulthandler
import json
import sys
import time
from collections.abc import Callable
from typing import Any

import torch

GRAPH_STEPS = 32  # in one graph, so that its launch costs next to nothing


class Problem:
    """Resident rows, and the weights that steps move."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.request = request
        self.device = torch.device(request["device"])
        self.rows = torch.empty(request["rows"], request["features"], device=self.device).uniform_(-(3**0.5), 3**0.5)
        self.targets = (self.rows[:, 0] + self.rows[:, 1] + self.rows[:, 2] * self.rows[:, 3] > 0).float()
        self.weights = torch.zeros(request["features"], device=self.device)
        self.bias = torch.zeros(1, device=self.device)

    def steps(self, batches: torch.Tensor) -> None:
        """Takes a step for each line of row numbers."""
        rate = self.request["rate"]
        for batch in batches:
            rows = self.rows.index_select(0, batch)
            slopes = torch.addmv(self.bias, rows, self.weights).sigmoid_().sub_(self.targets.index_select(0, batch))
            self.weights.addmv_(rows.T, slopes, beta=1 - 2 * rate * self.request["lambda"], alpha=-rate / len(batch))
            self.bias.sub_(slopes.mean(), alpha=rate)

    def wait(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)

    def seconds(self, run: Callable[[], None], steps: int) -> float:
        """Returns the shortest time for a step, over the repeats and a run that warms the device."""
        times = []
        for _ in range(1 + self.request["repeats"]):
            faulthandler.dump_traceback_later(self.request["limit"], exit=True)
            self.wait()
            began = time.perf_counter()
            run()
            self.wait()
            times.append(time.perf_counter() - began)
        faulthandler.cancel_dump_traceback_later()
        return min(times) / steps

    def time_batch(self, size: int) -> tuple[float, float]:
        """Returns the time for an eager step, and for one from a graph, which is 0 on a CPU."""
        count = min(self.request["steps"], len(self.rows) // size)
        batches = torch.randperm(len(self.rows), device=self.device)[: count * size].view(count, size)
        eager = self.seconds(lambda: self.steps(batches), count)
        if self.device.type != "cuda":
            return eager, 0.0

        together = min(GRAPH_STEPS, count)
        fixed, graph = batches[:together].clone(), torch.cuda.CUDAGraph()
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):  # Capture needs a warm-up off the default stream.
            self.steps(fixed)
        torch.cuda.current_stream().wait_stream(side)
        with torch.cuda.graph(graph):
            self.steps(fixed)

        def replay() -> None:
            for first in range(0, count - together + 1, together):
                fixed.copy_(batches[first : first + together])
                graph.replay()

        return eager, self.seconds(replay, count // together * together)


def main() -> None:
    request = json.loads(sys.argv[1])
    if request["device"] != "cpu":
        torch.cuda.set_device(request["device"])
    problem = Problem(request)
    eager, graphed = zip(*(problem.time_batch(size) for size in request["batches"]), strict=True)
    json.dump({"version": torch.__version__, "eager": eager, "graphed": graphed}, sys.stdout)


if __name__ == "__main__":
    main()
