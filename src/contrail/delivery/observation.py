"""Scrub the facet that tells how much of a run was seen."""

import re
import shutil

from contrail.delivery.dataset_names import DatasetNames
from contrail.delivery.masks import Masks
from contrail.model.facets import Json
from contrail.privacy.paths import Paths
from contrail.privacy.user_code import UserCode


class ObservationScrubber:
    def __init__(self, names: DatasetNames, paths: Paths, masks: Masks, code: UserCode | None) -> None:
        self._names = names
        self._paths = paths
        self._masks = masks
        self._code = code

    def facet(self, facet: Json) -> Json:
        scrubbed = facet | {"reasons": [self._reason(reason) for reason in facet["reasons"]]}
        if "gaps" in facet:
            scrubbed["gaps"] = [self._gap(gap) for gap in facet["gaps"]]
        return scrubbed

    def _gap(self, gap: Json) -> Json:
        reason = self._reason(gap["reason"])
        # The subject is a part of the reason, so it may hold what was masked there.
        subject = gap.get("subject") if reason == gap["reason"] else None
        # Nothing else is masked in a scope, or a password such as `postgres` would keep it from matching its datasets.
        systems = dict.fromkeys(self._names.of_namespace(entry) for entry in gap["systems"])
        return gap | {"reason": reason, "subject": subject and self._masks.secrets(subject), "systems": list(systems)}

    def _reason(self, reason: str) -> str:
        """A shell takes any word for a program, also one that came from data."""
        program = re.fullmatch(r"ran (\S+)", reason)
        if program and self._code and not shutil.which(program[1]) and not self._code.spells(program[1]):
            return "ran a program"
        return self._masks.secrets(self._paths.in_text(reason))
