"""Medians over rounds, as a Markdown table."""

from statistics import median

from tests.bench.measure import Measurement

# By workload, then by tool: one measurement a round.
Results = dict[str, dict[str, list[Measurement]]]

_COLUMNS = (
    ("samples", "samples", ".0f"),
    ("whole", "whole_share", ".2%"),
    ("copied", "copied_share", ".1%"),
    ("BPF ns/sample", "bpf_ns_per_sample", ".0f"),
    ("other BPF ms", "other_bpf_ms", ".1f"),
    ("CPU s", "cpu_s", ".2f"),
    ("peak MB", "peak_rss_mb", ".0f"),
    ("maps MB", "maps_mb", ".0f"),
    ("wait s", "wait_s", ".2f"),
)


def _median_cell(rounds: list[Measurement], field: str, style: str) -> str:
    values = [getattr(measurement, field) for measurement in rounds]
    return "-" if None in values else format(median(values), style)


def _ratio_cell(rounds: list[Measurement], peer_rounds: list[Measurement]) -> str:
    """Ratios are taken within a round, where both tools met the same machine."""
    ratios = [
        ours.bpf_ns_per_sample / theirs.bpf_ns_per_sample
        for ours, theirs in zip(rounds, peer_rounds)
        if ours.bpf_ns_per_sample and theirs.bpf_ns_per_sample and ours is not theirs
    ]
    return f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})" if ratios else "-"


def markdown(rows: list[list[str]]) -> str:
    """The first row is the heading."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    rows = [rows[0], ["-" * width for width in widths], *rows[1:]]
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def render(results: Results) -> str:
    rows = [["workload", "tool", *(title for title, _, _ in _COLUMNS), "BPF time / bpftrace's"]]
    for workload, tools in results.items():
        for tool, rounds in tools.items():
            cells = [_median_cell(rounds, field, style) for _, field, style in _COLUMNS]
            rows.append([workload, tool, *cells, _ratio_cell(rounds, tools.get("bpftrace", []))])
    return markdown(rows)
