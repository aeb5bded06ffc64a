"""Times the card, the viewer and the exports on a home's latest version: python -m benchmarks.looking HOME"""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median

import psutil

from scan2part_core import open_dataset
from scan2part_core.config.home import Home
from scan2part_core.export.folder import export
from scan2part_core.export.formats import FORMATS
from scan2part_core.pictures.card import write_card
from scan2part_core.pictures.figure import write_figure
from scan2part_core.pictures.scan_view import write_view
from tests.browser import browser_page


def measure(name, write, path):
    start, spent = time.perf_counter(), time.process_time()
    write(path)
    seconds, cpu = time.perf_counter() - start, time.process_time() - spent
    size = sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    print(f"{name}: {seconds:.2f} s ({cpu:.2f} s of CPU in this process), {size / 1e6:.1f} MB")


def browser_cpu_seconds():
    return sum(sum(child.cpu_times()[:2]) for child in psutil.Process().children(recursive=True))


def seconds_to_show(path):
    """Wall and CPU time in a new browser with no GPU, from opening the file until a screenshot has the room."""
    with browser_page() as page:
        time.sleep(1)  # the browser is still starting
        spent, start = browser_cpu_seconds(), time.perf_counter()
        page.goto(path.as_uri())
        page.wait_for_selector("body[data-drawn]")
        page.screenshot(type="jpeg")
        return time.perf_counter() - start, browser_cpu_seconds() - spent


def main(home, folder):
    dataset = open_dataset(home)
    largest = dataset.stores.loc[dataset.stores.observed.idxmax()]
    print(f"{len(dataset.scenes):,} scans; the largest has {largest.observed:,} voxels of {largest.size_cm} cm")
    measure("report", partial(write_card, dataset), folder / "card.html")
    print(f"its viewer: {(folder / 'card.objects.html').stat().st_size / 1e6:.1f} MB")
    measure("picture", partial(write_figure, dataset, largest.scene, int(largest.size_cm)), folder / "view.png")
    measure("view", partial(write_view, dataset, largest.scene, int(largest.size_cm)), folder / "view.html")
    times, cpu = zip(*(seconds_to_show(folder / "view.html") for _ in range(5)), strict=True)
    print(f"shown in {median(times):.2f} s (5 runs, {min(times):.2f} to {max(times):.2f}), {median(cpu):.2f} s of CPU")
    for format in FORMATS:
        measure(f"export {format}", partial(export, home, dataset, format), folder / format)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Home.at(sys.argv[1]), Path(scratch))
