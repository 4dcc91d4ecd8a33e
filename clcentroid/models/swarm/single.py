"""One centroid per class (Cresswell-Miley, section 3.2)."""

from collections.abc import Sequence

from clcentroid.arrays import child_seed
from clcentroid.display import progress_bar
from clcentroid.models.swarm.classifier import SwarmClassifier, SwarmFit
from clcentroid.opencl.pso.problem import Search


class Single(SwarmClassifier):
    """One centroid per class, placed by a particle swarm for training accuracy."""

    def _search(self, fits: Sequence[SwarmFit]) -> None:
        swarms = self._open_swarms([fit.rows for fit in fits])
        searches = [
            Search(number, fit.classes, fit.centroids, child_seed(fit.seed, "swarm", 0))
            for number, fit in enumerate(fits)
        ]
        with progress_bar(self.run.progress, self.name, "it", len(fits) * self.iterations) as bar:
            for fit, found in zip(fits, swarms.run(searches, bar.update), strict=True):
                fit.centroids = found.centroids
