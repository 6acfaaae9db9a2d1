"""`uw-omni-depth run`."""

import sys
from argparse import Namespace
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

from tqdm import tqdm

from uw_omni_depth.cli.parameters import settings_from
from uw_omni_depth.depth.estimator import UNIT_NOTICE, Depth, DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.io.frame import Frame
from uw_omni_depth.io.sources import Entry, is_bag, read_source
from uw_omni_depth.io.writers import bag_writer, file_writer
from uw_omni_depth.report.run_report import RunReport

MOST_CAUSES_PRINTED = 20
Result = tuple[str, int, Frame, Depth]


def main(arguments: Namespace) -> None:
    settings = settings_from(arguments)
    entries = read_source(arguments.source, arguments.topic)
    first = next(entries, None)  # a wrong source fails here, before the network loads
    estimator = DepthEstimator(settings)
    report = RunReport(arguments.source, estimator)
    results = _estimate(chain([first] if first else [], entries), estimator, report)
    if (first_result := next(results, None)) is None:
        raise InputError(report.stopped_early or f"no frame of {arguments.source} could be used")

    as_bag = arguments.format == "bag" if arguments.format else is_bag(arguments.source)
    arguments.output.mkdir(parents=True, exist_ok=True)
    with (bag_writer if as_bag else file_writer)(arguments.output, settings.cloud) as write:
        try:
            for name, time_ns, frame, depth in chain([first_result], results):
                write(name, time_ns, frame, depth)
                report.add(name, depth)
        except BaseException as error:
            report.stopped_early = str(error) or "interrupted"
            raise
        finally:
            page = report.write(arguments.output)
    skipped = sum(map(len, report.skipped.values()))
    print(f"Frames: {report.frames} written, {skipped} skipped. See {page}\n{UNIT_NOTICE}")
    if report.stopped_early:
        raise InputError(f"stopped early: {report.stopped_early}")


def _estimate(
    entries: Iterable[Entry], estimator: DepthEstimator, report: RunReport
) -> Iterator[Result]:
    uses: Counter[str] = Counter()
    try:
        for entry in tqdm(entries, unit=" frames", disable=None, leave=False):
            try:
                if isinstance(entry.frame, InputError):
                    raise entry.frame
                depth = estimator(*estimator.decode(entry.frame))
            except InputError as error:
                if str(error) not in report.skipped and len(report.skipped) < MOST_CAUSES_PRINTED:
                    tqdm.write(f"skipped {entry.name}: {error}", sys.stderr)
                report.skipped.setdefault(str(error), []).append(entry.name)
                continue
            # Two frames can share a stem or a stamp, and neither may overwrite the other.
            name = entry.name
            while uses[name.casefold()]:
                uses[name.casefold()] += 1
                name = f"{name}_{uses[name.casefold()]}"
            uses[name.casefold()] += 1
            yield name, entry.time_ns, entry.frame, depth
    except InputError as error:
        report.stopped_early = str(error)
