"""Checks the CUDA engine against the CPU, and then times it.

python -m benchmarks.cuda
"""

from functools import partial

import torch

from benchmarks.inputs import panoramas
from benchmarks.network import check_agreement
from benchmarks.peers import PEER, SIZE, Network, OnPanoramas, Run, peers
from benchmarks.timing import milliseconds
from uw_omni_depth import heap
from uw_omni_depth.depth.estimator import DepthEstimator
from uw_omni_depth.errors import InputError
from uw_omni_depth.geometry.projections import Equirectangular
from uw_omni_depth.model.storage import load_network
from uw_omni_depth.model.torch_engine import record_graph
from uw_omni_depth.settings import Settings

ROUNDS = 30


def replayed(network: Network) -> Run:
    picture = network.picture.cuda().half().contiguous(memory_format=torch.channels_last)
    network.to("cuda", torch.float16, memory_format=torch.channels_last)  # type: ignore[call-overload]
    replay = record_graph(partial(network, picture))

    def run() -> None:
        replay()
        torch.cuda.synchronize()

    return run


@torch.no_grad()
def main() -> None:
    heap.keep_for_the_next_frame()
    try:
        estimator = DepthEstimator(Settings(device="cuda"))
    except InputError as error:
        raise SystemExit(str(error)) from error
    print(torch.cuda.get_device_name())
    pictures = panoramas(1920, 20)[::19]
    check_agreement(estimator.engine, pictures, 0.01)

    networks = {"Ours": OnPanoramas(load_network(estimator.weights)), **peers()}
    times = milliseconds({name: replayed(network) for name, network in networks.items()}, ROUNDS)
    for name, value in times.items():
        print(f"{name}, float16 graph: {value:.2f} ms, {times[PEER] / value:.1f}x the peer's speed")

    picture, sphere = pictures[0], Equirectangular()
    stages: dict[str, Run] = {
        "the engine's maps": partial(estimator.engine, picture, sphere, SIZE),
        "depth": partial(estimator, picture, sphere),
        "depth and a cloud": lambda: estimator(picture, sphere).points(),
    }
    for name, value in milliseconds(stages, ROUNDS).items():
        print(f"1920x960 to {name}, both in host memory: {value:.2f} ms")


if __name__ == "__main__":
    main()
