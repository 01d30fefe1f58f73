"""What a command returns."""

from __future__ import annotations

import html
from typing import Any

_TABLES = ("rows", "cases", "diagnoses")


class Result(dict[str, Any]):
    """The command's JSON. A notebook shows its report, which is the page in `html`."""

    def __init__(self, fields: dict[str, Any], page: str | None = None) -> None:
        super().__init__(fields)
        self.html = page

    def to_pandas(self, key: str | None = None) -> Any:
        """Its rows, its cases or its diagnoses, or the list at that key. A nested field is a column like goodput.mean."""
        import pandas

        if key is None and "injected" in self:
            return pandas.json_normalize(
                [
                    {"detector": name, **diagnosis, **verdict}
                    for name, found in self["detectors"].items()
                    for diagnosis, verdict in zip(found["diagnoses"], found["verdicts"])
                ]
            )
        key = key or next((each for each in _TABLES if each in self), None)
        return pandas.json_normalize(self[key] if key else dict(self))

    def _repr_html_(self) -> str | None:
        """In a frame, so that the page and the notebook keep their own styles and scripts."""
        if self.html is None:
            return None
        return f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" style="width: 100%; height: 40em; border: 0"></iframe>'
