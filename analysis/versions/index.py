"""The pages that list a report's versions, and the reports in an output folder."""

from pathlib import Path
from typing import Any

from analysis.compute.disk import replacing
from analysis.paths import ASSETS
from analysis.versions.folders import Version, list_versions


def write_index(report_folder: Path) -> None:
    versions = list_versions(report_folder)[::-1]
    entries = [
        _entry(v, v.label, f"{v.folder.name}/report.html") | {"changes": v.manifest["changes"]}
        for v in versions
    ]
    _write(
        report_folder,
        versions[0].manifest["title"],
        "Every version, newest first.",
        entries,
        "../index.html",
    )


def write_overview(out: Path) -> Path:
    latest = [found[-1] for folder in sorted(out.iterdir()) if (found := list_versions(folder))]
    entries = [
        _entry(
            v,
            f"{v.manifest['title']} ({v.label})",
            f"{v.folder.parent.name}/{v.folder.name}/report.html",
        )
        | {"versions": f"{v.folder.parent.name}/index.html"}
        for v in latest
    ]
    return _write(out, "Reports", "The latest version of each.", entries)


def _entry(version: Version, name: str, link: str) -> dict[str, Any]:
    results = version.manifest["results"]
    units = "Cells" if results["n_noise"] is None else "Samples"  # Leiden alone has no noise
    facts = (
        f"{version.manifest['date'][:10]}. {units}: {results['n_samples']:,}. Clusters: "
        f"{results['n_clusters']}."
    )
    warnings = [
        f"Confounded by {results.get('confounded_by')}." * bool(results.get("confounded_by")),
        "Borderline: other subsamples could change this verdict." * bool(results.get("borderline")),
        *(
            f"In {cohort}: {found}."
            for cohort, found in (results.get("validation") or {}).items()
            if found != "replicated"
        ),
    ]
    return {
        "warning": " ".join(filter(None, warnings)),
        "name": name,
        "link": link,
        "verdict": results["verdict"],
        "facts": facts,
    }


def _write(
    folder: Path, title: str, lead: str, entries: list[dict[str, Any]], up: str = ""
) -> Path:
    import jinja2

    templates = jinja2.Environment(loader=jinja2.FileSystemLoader(ASSETS), autoescape=True)
    page = templates.get_template("index.html.j2").render(
        title=title, lead=lead, entries=entries, up=up
    )
    with replacing(folder / "index.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return folder / "index.html"
