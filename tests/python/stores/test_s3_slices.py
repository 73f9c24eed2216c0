"""Ranks that share a slice of files on S3."""

import pytest

import headrace as hr
from passes import ranks

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.usefixtures("proxy")


def test_each_rank_of_a_slice_reads_its_photos_ahead(s3_photos, photos):
    options = {"global_batch_size": 4, "shuffle": True}
    expected = [[batch["image"] for batch in it] for it in ranks(photos, 2, **options)]
    for loader in ranks(hr.read_images(s3_photos), 4, ranks_per_slice=2, **options):
        assert [batch["image"] for batch in loader] == expected[loader.rank // 2]
        assert loader.stats()["strategy"] == "read ahead"
