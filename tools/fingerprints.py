"""Digests of small models, trained on the default device. All exact devices give the same."""

import hashlib
import json

import numpy as np

import clcentroid

# Small enough for a simulator.
_OPTIONS = {
    "single": {"particles": 20, "iterations": 5},
    "stepwise": {"particles": 9, "iterations": 3, "overstep": 1, "topology": "global"},
    "cooperative": {"max_centroids": 5, "epochs": 1, "swarm_iterations": 2},
}


def fingerprints(device: int | None = None) -> dict[str, str]:
    data = clcentroid.load_example("iris")[::3]
    digests = {}
    for name, options in _OPTIONS.items():
        model = clcentroid.create(name, device=device, **options).build_classifier(data)
        numbers = np.concatenate(
            [*model.prototypes().columns, model.distributions_for_instances(data)], axis=None
        )
        digests[name] = hashlib.sha256(numbers.tobytes()).hexdigest()[:16]
    return digests


if __name__ == "__main__":
    print(json.dumps(fingerprints()))
