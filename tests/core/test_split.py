import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scan2part_core import Scan2PartError, balanced_split
from scan2part_core.labels.split import listed_split


def rooms_of(frame):
    return frame.index.str[:9]


@pytest.fixture
def counts(samples):
    table = pd.read_csv(samples / "tables/scene_class_counts.csv")
    return table.pivot(index="scene", columns="class", values="count")


def random_counts(seed, rooms):
    random = np.random.default_rng(seed)
    scans = [f"scene{room:04}_{scan:02}" for room in range(rooms) for scan in range(random.integers(1, 4))]
    return pd.DataFrame(random.poisson(0.7, (len(scans), 4)), scans, list("abcd"))


@pytest.mark.parametrize("seed", [0, 1, 2])
def test_real_classes_get_their_share(counts, seed):
    split = balanced_split(counts, seed=seed)
    assert split.groupby(rooms_of(split)).nunique().max() == 1
    common = (counts.groupby(rooms_of(counts)).sum() > 0).sum() >= 10
    off = (counts[split == "test"].sum() / counts.sum() - 0.2).abs()[common]
    assert off.mean() <= 0.01
    assert off.max() <= 0.05
    assert split.value_counts(normalize=True).to_dict() == pytest.approx(
        {"train": 0.75, "test": 0.2, "val": 0.05}, abs=0.005
    )


def test_scannets_list_is_the_test_set_and_val_comes_from_the_rest(counts, samples):
    listed = set((samples / "tables/scannetv2_val.txt").read_text().split())
    split = listed_split(counts, listed, 0.05, 0)
    assert set(split.index[split == "test"]) == listed & set(counts.index)
    assert (split == "val").mean() == pytest.approx(0.05, abs=0.005)
    assert split.groupby(rooms_of(split)).nunique().max() == 1


@pytest.mark.parametrize(("rooms", "sets"), [(1, {"train"}), (2, {"train", "test"}), (3, {"train", "val", "test"})])
def test_few_rooms_fill_what_they_can(rooms, sets):
    assert set(balanced_split(random_counts(0, rooms))) == sets


def test_rooms_that_are_placed_in_batches_are_balanced_too():
    counts = random_counts(0, 1500)
    split = balanced_split(counts)
    assert split.groupby(rooms_of(split)).nunique().max() == 1
    assert (counts[split == "test"].sum() / counts.sum()).tolist() == pytest.approx([0.2] * 4, abs=0.002)


def test_a_share_of_zero_stays_empty():
    assert set(balanced_split(random_counts(0, 30), test=0.3, val=0)) == {"train", "test"}


def test_seeds_differ():
    assert not balanced_split(random_counts(0, 40), seed=0).equals(balanced_split(random_counts(0, 40), seed=1))


@pytest.mark.parametrize("shares", [{"test": 20}, {"test": 0.5, "val": 0.5}, {"val": -0.1}])
def test_impossible_shares_are_refused(shares):
    with pytest.raises(Scan2PartError, match="shares"):
        balanced_split(random_counts(0, 5), **shares)


@given(st.integers(0, 2**32), st.integers(3, 30))
def test_laws(seed, rooms):
    counts = random_counts(seed, rooms)
    split = balanced_split(counts, seed=seed)
    assert split.index.equals(counts.index)
    assert set(split) == {"train", "val", "test"}
    assert split.groupby(rooms_of(split)).nunique().max() == 1
    assert balanced_split(counts.iloc[::-1, ::-1], seed=seed).sort_index().equals(split)
    grown = balanced_split(random_counts(seed, rooms + 10), seed=seed + 1, keep=split.to_dict())
    assert grown[split.index].equals(split)
    assert grown.groupby(rooms_of(grown)).nunique().max() == 1
