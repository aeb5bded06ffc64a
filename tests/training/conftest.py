import pytest
import torch

from scan2part_training.runs import train
from tests import tiny
from tests.gpu.conftest import seeded_on_one_thread  # noqa: F401


@pytest.fixture(scope="session")
def modelled(tmp_path_factory):
    """A home of tiny rooms, with a trained `scene` model named `room`. Tests leave its models as they are."""
    home = tiny.make_home(tmp_path_factory.mktemp("modelled"))
    home.update("voxels", sizes_cm=[10])
    home.update("experiments", "room", preset="demo", size_cm=10, colour=False, epochs=60, batch_voxels=3000)
    tiny.build(home)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    train(home, "room")
    torch.set_num_threads(threads)
    return home
