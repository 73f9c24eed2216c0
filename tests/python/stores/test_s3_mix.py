"""Mixes of sources on S3."""

import pytest

import headrace as hr
from mixes import rows_in

pytest_plugins = ["s3_fixtures"]
pytestmark = pytest.mark.usefixtures("proxy")


def contents(dataset, column, **options):
    loader = hr.Loader(dataset, batch_size=9, **options)
    return [(rows_in(batch), batch[column]) for batch in loader], loader.stats()["strategy"]


def test_photos_on_s3_mix_with_local_ones(s3_photos, photos, shuffle):
    local, _ = contents(hr.mix([photos, photos], rows=50), "image", shuffle=shuffle)
    mixed = hr.mix([hr.read_images(s3_photos), photos], rows=50)
    assert contents(mixed, "image", shuffle=shuffle) == (local, "read ahead")


def test_a_table_on_s3_is_balanced_as_a_local_one(s3_table, table):
    def balanced(dataset):
        return contents(dataset.hash("id", 3).balance("id"), "name", shuffle=True)

    assert balanced(hr.read_parquet(s3_table)) == balanced(table)
