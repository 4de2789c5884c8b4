"""A stack's named members: their parameters, their checks, and the metadata that they ask for."""

from collections import Counter
from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import has_fit_parameter

from truewood.errors import InputError, listing
from truewood.estimators.base import parameters
from truewood.estimators.composite import Composite, is_estimator
from truewood.resampling.runner import arguments_at
from truewood.tables.frames import as_table
from truewood.tables.matrix import Positions


def rows_with_weight(sample_weight: Any) -> Positions | None:
    """The positions of the rows that take part, unless all do."""
    weights = np.asarray(1 if sample_weight is None else sample_weight)
    return None if weights.all() else np.flatnonzero(weights)


def _is_named(entry: Any) -> bool:
    return isinstance(entry, tuple | list) and len(entry) == 2 and isinstance(entry[0], str)


@parameters
class NamedMembers(Composite):
    """Has `estimators` by name, and a final one."""

    estimators: Any = field(kw_only=False)
    final_estimator: Any = field(default=None, kw_only=False)

    _default_final: ClassVar[type]

    def _entries(self) -> list[Any]:
        """The well-formed entries of `estimators`. Any others are refused by `fit`."""
        listed = self.estimators if isinstance(self.estimators, list | tuple) else []
        return list(filter(_is_named, listed))

    def _members(self) -> dict[str, Any]:
        return {name: member for name, member in self._entries() if member != "drop"}

    def _templates(self) -> list[Any]:
        return list(self._members().values())

    def _final_template(self) -> Any:
        return self._default_final() if self.final_estimator is None else self.final_estimator

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The parameters; if `deep`, also each member and its own, as `name__parameter`."""
        found: dict[str, Any] = super().get_params(deep)
        for name, member in self._entries() if deep else []:
            own = member.get_params() if is_estimator(member) else {}
            found |= {name: member, **{f"{name}__{key}": value for key, value in own.items()}}
        return found

    def set_params(self, **settings: Any) -> Self:
        """Set parameters, members by their names, and the members' parameters."""
        self.estimators = settings.pop("estimators", self.estimators)
        if settings.keys() & dict(self._entries()):
            self.estimators = [(name, settings.pop(name, old)) for name, old in self.estimators]
        return super().set_params(**settings)

    def _check_members(self) -> None:
        names = [name for name, _ in self._entries()]
        if not self._members() or len(names) != len(self.estimators):
            raise InputError(
                "Invalid 'estimators' attribute, which must be a list of (name, estimator) pairs, "
                f"not all of them 'drop'. Got {self.estimators!r}."
            )
        counts = Counter([*names, *self.get_params(deep=False)])
        if unfit := [name for name in dict.fromkeys(names) if counts[name] > 1 or "__" in name]:
            raise InputError(
                "A member's name must be unique, hold no '__' and not be a parameter of the stack. "
                f"Rename {listing(unfit)}."
            )
        for name, member in self._members().items():
            # A regressor's numbers are as good a column as any for the final classifier.
            if not (self._for_classes and is_estimator(member)):
                self._check_member(member, f"The member {name!r}")
        self._check_member(self._final_template(), "final_estimator")

    def get_metadata_routing(self) -> Any:
        """`groups` and `time` are the stack's own; anything else goes to whichever member asks."""
        router = MetadataRouter(owner=self).add_self_request(self)
        for name, member in self._members().items():
            router.add(
                **{name: member}, method_mapping=MethodMapping().add(caller="fit", callee="fit")
            )
        mapping = MethodMapping().add(caller="predict", callee="predict")
        return router.add(final_estimator_=self._final_template(), method_mapping=mapping)

    def _routed(self, X: Any, given: dict[str, Any], extra: dict[str, Any]) -> list[Any]:
        """Each member's arguments under scikit-learn's metadata routing; or else None for each."""
        if not get_config()["enable_metadata_routing"]:
            if extra:
                raise InputError(
                    f"Passing {listing(extra)} is only supported if enable_metadata_routing=True."
                )
            return [None] * len(self._members())
        own = {name: given[name] for name in ("groups", "time") if given[name] is not None}
        routed = process_routing(self, "fit", sample_weight=given["sample_weight"], **extra)
        rows, kept = as_table(X).shape[0], rows_with_weight(given["sample_weight"])
        return [
            arguments_at(
                {
                    **{n: v for n, v in own.items() if has_fit_parameter(member, n)},
                    **routed[name]["fit"],
                },
                rows,
                kept,
            )
            for name, member in self._members().items()
        ]
