import json
import zipfile

import numpy as np
import pytest

import fraudline
from fraudline.detector.archive import read_archive, write_archive


def test_the_file_is_a_manifest_and_plain_arrays(detector_file):
    with zipfile.ZipFile(detector_file) as archive:
        manifest = json.loads(archive.read("manifest.json"))
        assert {name.rsplit(".")[-1] for name in archive.namelist()} == {"json", "npy"}
    assert manifest["format"] == 1
    assert manifest["about"]["version"] == fraudline.__version__
    assert len(manifest["about"]["data_hash"]) == 64


def test_a_cut_off_or_damaged_file_is_refused_or_read_whole(detector_file, traffic, tmp_path):
    whole, path = detector_file.read_bytes(), tmp_path / "damaged.fl"
    expected = fraudline.load(detector_file).score(traffic.tail(20))
    random = np.random.default_rng(0)
    refused = 0
    for place in [0, 5, *random.integers(0, len(whole), 30), *(len(whole) - random.integers(1, 1500, 60))]:
        flipped = whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :]
        for content in (whole[:place], flipped):
            path.write_bytes(content)
            try:
                assert fraudline.load(path).score(traffic.tail(20)).equals(expected)
            except fraudline.InputError as error:
                assert "damaged.fl" in str(error)
                refused += 1
    assert refused > 120


def test_a_later_format_asks_for_an_upgrade(detector_file, tmp_path):
    write_archive(read_archive(detector_file) | {"format": 99}, tmp_path / "later.fl")
    with pytest.raises(fraudline.InputError, match="Upgrade"):
        fraudline.load(tmp_path / "later.fl")
