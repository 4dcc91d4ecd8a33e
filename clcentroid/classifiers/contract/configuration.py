"""What a classifier is before it has learned anything: its name, options and way of running."""

import inspect
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

from clcentroid.classifiers.contract import catalogue
from clcentroid.classifiers.contract.options import Option, declared_options
from clcentroid.defaults import fill_defaults
from clcentroid.errors import ClcentroidError, require, suggestion


@dataclass(frozen=True)
class RunSettings:
    """How to run, as opposed to what to learn. They change no result and are never saved."""

    device: str | int | None = None
    progress: bool = False
    jobs: int = 1  # processes; -1 for one per core
    scheduler: str | None = None  # the address of a Dask cluster, to use in their place

    def __post_init__(self) -> None:
        fill_defaults(self)
        if not (isinstance(self.jobs, Integral) and (self.jobs >= 1 or self.jobs == -1)):
            raise ClcentroidError(
                f"jobs must be 1 or more, or -1 for every core, not {self.jobs!r}"
            )
        if self.scheduler is not None:
            require(self.scheduler, str, "the scheduler's address")
            if self.jobs != 1:
                raise ClcentroidError("jobs cannot be used with a scheduler, whose workers count")

    @property
    def is_parallel(self) -> bool:
        return self.jobs != 1 or self.scheduler is not None


class Configurable:
    """Takes the options that its class declares, and the run-time settings, as keywords."""

    def __init__(
        self,
        *,
        device: str | int | None = None,
        progress: bool = False,
        jobs: int = 1,
        scheduler: str | None = None,
        **options: Any,
    ) -> None:
        self.run = RunSettings(device, progress, jobs, scheduler)
        self._registered_as: str | None = None
        for name, value in options.items():
            self._set_option(name, value)

    @property
    def name(self) -> str:
        """The name in the registry, or else the class's."""
        return self._registered_as or catalogue.name_of(type(self)) or type(self).__name__

    @property
    def options(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in declared_options(type(self))}

    @classmethod
    def summary(cls) -> str:
        """The first line of the class's own docstring."""
        return inspect.cleandoc(cls.__doc__ or "").partition("\n")[0]

    def make_copy(self, **changes: Any) -> Self:
        """An untrained copy with the same options and run-time settings, but for `changes`."""
        twin = type(self)(**vars(self.run) | self.options | changes)
        twin._registered_as = self._registered_as
        return twin

    def __repr__(self) -> str:
        declared = declared_options(type(self))
        changed = [f"{k}={v!r}" for k, v in self.options.items() if v != declared[k].default]
        return f"{type(self).__name__}({', '.join(changed)})"

    def _set_option(self, name: str, value: Any) -> None:
        if not isinstance(getattr(type(self), name, None), Option):
            declared = declared_options(type(self))
            hint = suggestion(name, declared) or f"; it has {', '.join(declared)}"
            if name == "text":
                hint = "; give text= to clcentroid.load or Instances.from_frame"
            raise ClcentroidError(f"{self.name} has no option {name!r}{hint}")
        setattr(self, name, value)
