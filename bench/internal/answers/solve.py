"""Trains and scores one case with the package gputrain, and prints the answer. The argument is a JSON request."""

import json
import sys
from typing import Any

import gputrain


def keywords(flags: list[str]) -> dict[str, Any]:
    """Spell flags of `gputrain train` as the keywords of `gputrain.train`."""
    options: dict[str, Any] = {}
    for flag in flags:
        name, value = flag.removeprefix("--").split("=", 1)
        if name == "class-weight":
            label, weight = value.rsplit("=", 1)
            options.setdefault("class_weight", {})[label] = float(weight)
        else:
            options[name] = value
    return options


def main() -> None:
    request = json.loads(sys.argv[1])
    where = {"device": request["device"], "threads": request["threads"]}
    model = gputrain.train(request["train"], **keywords(request["flags"]), **where)
    answer = {key: model.report[key] for key in ("device", "objective", "train_seconds")}
    if request["scored"]:
        scores = model.evaluate(request["test"], **where)
        answer |= {key: scores[key] for key in ("accuracy", "rmse") if key in scores}
    json.dump(answer, sys.stdout)


if __name__ == "__main__":
    main()
