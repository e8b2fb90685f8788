"""The report of `kverify verify`, as objects."""

import html
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from kverify._errors import Error

Json = dict[str, Any]


@dataclass(frozen=True)
class Place:
    """Lines and columns count code points from 1. Line 0 means the whole file."""

    file: str
    line: int
    column: int
    length: int


@dataclass(frozen=True)
class Label:
    place: Place
    text: str


@dataclass(frozen=True)
class Edit:
    """Replace the place with the text."""

    place: Place
    text: str


@dataclass(frozen=True)
class Fix:
    """Edits with which the kernel is proved."""

    description: str
    edits: tuple[Edit, ...]


@dataclass(frozen=True)
class Finding:
    kernel: str
    property: str
    verdict: Literal["refuted", "unknown"]
    message: str
    place: Place
    sizes: dict[str, int]
    labels: tuple[Label, ...]
    notes: tuple[str, ...]
    help: str
    fixes: tuple[Fix, ...]


@dataclass(frozen=True)
class Result:
    """One kernel or program in one configuration."""

    name: str
    file: str
    settings: dict[str, str]
    arch: str
    verdict: Literal["proved", "refuted", "unknown"]
    contract: tuple[str, ...]
    properties: dict[str, str]
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Report:
    """It prints as the command line does, and shows the report page in a notebook."""

    results: tuple[Result, ...]
    text: str = field(repr=False)
    html: str = field(repr=False)
    json: Json = field(repr=False)

    @property
    def proved(self) -> bool:
        return bool(self.results) and all(result.verdict == "proved" for result in self.results)

    @property
    def findings(self) -> tuple[Finding, ...]:
        return tuple(finding for result in self.results for finding in result.findings)

    def __bool__(self) -> bool:
        return self.proved

    def __str__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        return (
            f'<iframe title="kverify report" sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 40em; border: 0"></iframe>'
        )


class NotProved(Error):
    """A kernel is refuted or unknown."""

    def __init__(self, report: Report) -> None:
        super().__init__(report)
        self.report = report

    def __str__(self) -> str:
        names = ", ".join(
            f"`{each.name}` is {each.verdict}" for each in self.report.results if each.verdict != "proved"
        )
        return f"{names}\n\n{self.report.text.strip()}"


def _place(entry: Json) -> Place:
    return Place(entry["file"], entry["line"], entry["column"], entry["length"])


def _finding(kernel: str, entry: Json) -> Finding:
    return Finding(
        kernel=kernel,
        property=entry["property"],
        verdict=entry["verdict"],
        message=entry["message"],
        place=_place(entry),
        sizes=entry["sizes"],
        labels=tuple(Label(_place(label), label["text"]) for label in entry["labels"]),
        notes=tuple(entry["notes"]),
        help=entry["help"],
        fixes=tuple(
            Fix(fix["description"], tuple(Edit(_place(edit), edit["text"]) for edit in fix["edits"]))
            for fix in entry["fixes"]
        ),
    )


def _result(entry: Json) -> Result:
    return Result(
        name=entry["name"],
        file=entry["file"],
        settings=entry["settings"],
        arch=entry["arch"],
        verdict=entry["verdict"],
        contract=tuple(entry["contract"]),
        properties={name: each["status"] for name, each in entry["properties"].items()},
        findings=tuple(_finding(entry["name"], finding) for finding in entry["findings"]),
    )


def read_report(document: Json, text: str, page: Path) -> Report:
    results = tuple(_result(entry) for entry in document["kernels"])
    return Report(results, text, page.read_text(encoding="utf-8", errors="replace"), document)
