"""Draws the plots of docs/performance.md with gnuplot."""

import subprocess
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Curve:
    """Speeds relative to the bare call."""

    loops: dict[int, float]  # By KiB in each call.
    sluice: float


def plot(path: Path, script: list[str], lines: list[str]) -> None:
    frame = [
        "set terminal svg size 720,360 font 'sans,13' background 'white'",
        f"set output '{path}'",
        "set format x '%.0b %BB'; set yrange [0:]; set grid ytics; set key outside right",
    ]
    commands = [*frame, *script, "plot " + ", ".join(lines)]
    subprocess.run(["gnuplot"], input="\n".join(commands), text=True, check=True)


def draw_ratios(ratios: dict[str, dict[int, float]], path: Path) -> None:
    script = [
        "set title 'Round trip at a limit of 32 KiB'",
        "set xlabel 'Bytes in the message'",
        "set ylabel 'Time, over that of one cut by hand'",
        "set logscale x 16",
    ]
    lines = []
    for colour, (name, curve) in enumerate(ratios.items(), 1):
        script += [f"$mpi{colour} << END", *(f"{x} {y}" for x, y in curve.items()), "END"]
        lines.append(f"$mpi{colour} with linespoints lc {colour} pt 7 ps 0.5 title '{name}'")
    plot(path, script, lines)


def draw_hosts(ratios: dict[str, dict[int, float]], path: Path) -> None:
    script = [
        "set title 'Collectives of 16 MiB at a limit of 8 MiB'",
        "set xlabel 'Hosts'",
        "set ylabel 'Time, over that of the bare call'",
        "set format x '%g'; set logscale x 2; set xrange [7:36]; set xtics (8, 13, 32)",
        "set key noenhanced font ',10'",
    ]
    lines = ["1.1 lc 'black' dt 2 title 'target'"]
    shown = {name: curve for name, curve in ratios.items() if not name.endswith("_init")}
    for number, (name, curve) in enumerate(shown.items()):
        script += [f"$call{number} << END", *(f"{x} {y}" for x, y in curve.items()), "END"]
        style = f"lc {number // 2 + 1} dt {number % 2 + 1} pt {7 - number % 2}"
        lines.append(f"$call{number} with linespoints {style} title '{name}'")
    plot(path, script, lines)


def draw(curves: dict[str, Curve], path: Path) -> None:
    script = [
        "set title 'Allreduce of 2 GiB on 2 ranks'",
        "set xlabel 'Bytes in each call of a hand-written loop'",
        "set ylabel 'Speed, times the bare call'",
        "set logscale x 4",
    ]
    lines = []
    for colour, (name, curve) in enumerate(curves.items(), 1):
        points = [f"{kib * 1024} {speed}" for kib, speed in curve.loops.items()]
        script += [f"$loop{colour} << END", *points, "END"]
        mpi = name.removeprefix("debian-")
        lines.append(f"$loop{colour} with linespoints lc {colour} pt 7 title '{mpi}: loop'")
        lines.append(f"{curve.sluice} lc {colour} dt 2 lw 2 title '{mpi}: Sluice'")
    plot(path, script, lines)
