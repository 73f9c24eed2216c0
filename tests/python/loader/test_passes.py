"""How iterating, peeking and `set_epoch` move a loader."""

import copy
import itertools
import warnings

import pytest

import headrace as hr
from passes import steps

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def loader(table):
    return hr.Loader(table, batch_size=16, shuffle=True)


@pytest.fixture
def epochs(table):
    uninterrupted = hr.Loader(table, batch_size=16, shuffle=True)
    return [steps(uninterrupted) for _ in range(4)]


def test_the_epoch_advances_with_its_last_batch(loader):
    assert [loader.epoch for _ in loader] == [0] * 6 + [1]


def test_taking_exactly_len_batches_is_a_whole_pass(loader, epochs):
    assert [steps(itertools.islice(loader, len(loader))) for _ in range(4)] == epochs


def test_a_finished_iterator_stays_finished(loader):
    batches = iter(loader)
    assert (len(list(batches)), list(batches), loader.epoch) == (7, [], 1)


def test_a_peek_eats_nothing_and_gives_no_warning(loader, epochs):
    assert next(iter(loader)).ids.tolist() == epochs[0][0]
    assert steps(loader) == epochs[0]


def test_a_copy_made_after_a_peek_starts_from_the_top_too(loader, epochs):
    next(iter(loader))
    assert steps(copy.deepcopy(loader)) == epochs[0]


def test_set_epoch_after_a_peek_puts_the_cursor_back_at_the_top(loader):
    next(iter(loader))
    loader.set_epoch(0)
    assert loader.state_dict()["position"] == 0


def test_an_abandoned_pass_starts_again_with_a_warning(loader, epochs):
    steps(itertools.islice(loader, 3))
    with pytest.warns(UserWarning, match=r"repeat.*set_epoch\(1\)"):
        assert steps(loader) == epochs[0]


def test_an_abandoned_pass_in_file_order_gives_no_warning(table):
    loader = hr.Loader(table, batch_size=16)
    assert steps(itertools.islice(loader, 3)) == steps(itertools.islice(loader, 3))


def test_short_passes_with_set_epoch_give_no_warning(loader, epochs):
    for epoch in (2, 0, 3):
        loader.sampler.set_epoch(epoch)
        assert steps(itertools.islice(loader, 3)) == epochs[epoch][:3]


def test_set_epoch_to_the_current_epoch_keeps_a_restored_cursor(loader, epochs):
    steps(loader)
    steps(itertools.islice(loader, 3))
    loader.load_state_dict(loader.state_dict())
    loader.set_epoch(1)
    assert steps(loader) == epochs[1][3:]
    assert steps(loader) == epochs[2]


def test_set_epoch_to_another_epoch_drops_a_restored_cursor(loader, epochs):
    steps(itertools.islice(loader, 3))
    loader.load_state_dict(loader.state_dict())
    loader.set_epoch(2)
    assert steps(loader) == epochs[2]


def test_only_the_first_pass_after_a_restore_starts_in_the_middle(loader, epochs):
    steps(itertools.islice(loader, 3))
    loader.load_state_dict(loader.state_dict())
    assert steps(itertools.islice(loader, 2)) == epochs[0][3:5]
    with pytest.warns(UserWarning, match="from the top"):
        assert steps(loader) == epochs[0]


def test_an_overtaken_iterator_is_an_error(loader):
    old = iter(loader)
    next(old)
    next(iter(loader))
    with pytest.raises(hr.StateError, match="out of date"):
        next(old)


def test_a_loader_gives_more_epochs_than_it_was_told_of(table, epochs):
    loader = hr.Loader(table, batch_size=16, shuffle=True, epochs=2)
    assert [steps(loader) for _ in range(4)] == epochs


def test_drop_last_warns_if_it_leaves_no_step(table):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert steps(hr.Loader(table, batch_size=500, drop_last=True)) == []
    assert any("drop_last" in str(warning.message) for warning in caught)
