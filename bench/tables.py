"""The benchmarks' results as Markdown tables and as a chart."""

import html
import math
import statistics
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]

SPEED = ("Workload", "weir, ms", "Peer, ms", "Times as fast", "Over one thread")
COSTS = (
    "Workload",
    "Temporaries, MiB",
    "Peer's",
    "Resident, MiB",
    "Peer's",
    "First call, ms",
    "Peer's",
    "Planning, times as fast",
)
BY_HAND = ("Workload", "weir, one thread, ms", "By hand", "weir, all threads, ms", "By hand")
LIMITS = ("Limit", "One thread", "All threads")


def median(rows: list[Row], field: str = "run_s") -> float:
    return float(statistics.median(row[field] for row in rows))


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def scaled(rows: list[Row], field: str, factor: float) -> str:
    return "-" if rows[0].get(field) is None else figure(factor * median(rows, field))


def milliseconds(rows: list[Row]) -> str:
    return scaled(rows, "run_s", 1e3)


class Tables:
    def __init__(self) -> None:
        self.tables: dict[tuple[str, ...], list[tuple[str, ...]]] = {
            columns: [] for columns in (SPEED, COSTS, BY_HAND, LIMITS)
        }
        self.ratios: dict[str, float] = {}
        self.contenders: set[str] = set()

    def add(self, name: str, ours: list[Row], alone: list[Row], theirs: list[Row]) -> None:
        style = theirs[0]["variant"].removeprefix(ours[0]["variant"]).strip()
        self.ratios[name] = median(theirs) / median(ours)
        self.contenders |= {f"weir ({ours[0]['threads']} threads)", theirs[0]["peer"]}
        peer = milliseconds(theirs) + (f" ({style})" if style else "")
        in_turn = "over_one_thread" in ours[0]
        gain = median(ours, "over_one_thread") if in_turn else median(alone) / median(ours)
        ratios = (self.ratios[name], gain)
        self.tables[SPEED].append((name, milliseconds(ours), peer, *map(figure, ratios)))
        if not theirs[0].get("compile_s"):
            return
        fields = {"temporary_bytes": 2**-20, "resident_bytes": 2**-20, "first_call_s": 1e3}
        costs = [scaled(side, *field) for field in fields.items() for side in (ours, theirs)]
        planning = figure(median(theirs, "compile_s") / median(ours, "plan_s"))
        self.tables[COSTS].append((name, *costs, planning))

    def add_by_hand(
        self, name: str, ours: list[Row], alone: list[Row], hand: list[Row], hand_alone: list[Row]
    ) -> None:
        self.tables[BY_HAND].append((name, *map(milliseconds, (alone, hand_alone, ours, hand))))

    def add_limit(self, name: str, rows: list[Row], alone: list[Row]) -> None:
        amount = rows[0]["leading_values"][0][0]
        self.tables[LIMITS].append(
            (name, *(figure(amount / median(r) / 1e9) for r in (alone, rows)))
        )

    def markdown(self, rounds: int) -> str:
        lines: list[str] = []
        for columns, rows in self.tables.items():
            if rows:
                rule = ("---",) + ("---:",) * (len(columns) - 1)
                lines += [f"| {' | '.join(cells)} |" for cells in (columns, rule, *rows)] + [""]
        names = ", ".join(sorted(self.contenders)) or "the loops by hand"
        return "\n".join([*lines, f"Rounds: {rounds}. Medians for {names}."])

    def chart(self) -> str:
        """A bar for each ratio, from 1, on a logarithmic axis."""
        one, decade, pitch, top = 250, 190, 20, 46
        bottom = top + pitch * len(self.ratios)

        def place(ratio: float) -> float:
            return one + decade * math.log10(ratio)

        def text(x: float, y: float, words: str, anchor: str) -> str:
            return f'<text x="{x:.0f}" y="{y}" text-anchor="{anchor}">{html.escape(words)}</text>'

        parts = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="720" height="{bottom + 12}" '
            'font-family="sans-serif" font-size="12" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            text(one, 18, "Times as fast as the peer", "start"),
        ]
        for tick in (1, 2, 5, 10, 20, 50, 100):
            colour = "#222" if tick == 1 else "#ddd"
            parts.append(f'<path d="M{place(tick):.0f} {top - 4}V{bottom}" stroke="{colour}"/>')
            parts.append(text(place(tick), top - 9, str(tick), "middle"))
        for row, (name, ratio) in enumerate(sorted(self.ratios.items(), key=lambda item: -item[1])):
            y, (left, right) = top + pitch * row, sorted((one, place(ratio)))
            parts.append(
                f'<path d="M{left:.0f} {y + 3}H{right:.0f}v13H{left:.0f}z" fill="#2b6cb0"/>'
            )
            parts += [text(one - 70, y + 14, name, "end")]
            parts += [text(right + 5, y + 14, figure(ratio), "start")]
        return "\n".join([*parts, "</svg>\n"])
