import dataclasses
import pickle
from pathlib import Path

import pytest

from safetools import ConfigError, Isolation


def test_the_defaults_confine_and_grant_nothing():
    assert dataclasses.astuple(Isolation()) == (10, "256MB", (), (), True, False)
    assert Isolation().memory_bytes == 268_435_456


@pytest.mark.parametrize(
    ("memory", "size"),
    [
        ("64MB", 2**26),
        (2**26, 2**26),
        ("65536kb", 2**26),
        ("512 MiB", 2**29),
        ("1.5GB", 3 * 2**29),
        ("1024GB", 2**40),
    ],
)
def test_sizes(memory, size):
    assert Isolation(memory=memory).memory_bytes == size


@pytest.mark.parametrize(
    "memory", ["63MB", 2**26 - 1, 2**40 + 1, 256, "256", "MB", "-1GB", "1TB", 3e8, True, None]
)
def test_a_size_that_cannot_be_meant_is_refused(memory):
    with pytest.raises(ConfigError, match="memory must be a size from 64MB to 1024GB"):
        Isolation(memory=memory)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"timeout": 0}, "timeout must be"),
        ({"timeout": "5"}, "timeout must be"),
        ({"read": "/data"}, "read must be a list"),
        ({"write": [""]}, "each entry of write must be"),
        ({"read": [b"/data"]}, "each entry of read must be"),
        ({"confine": "no"}, "confine must be true or false"),
        ({"fresh": "yes"}, "fresh must be true or false"),
        ({"confine": False, "read": ["data"]}, "confine must be true when read or write is given"),
        ({"confine": False, "write": ["data"]}, "confine must be true when read or write is given"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises(ConfigError, match=message):
        Isolation(**options)


def test_grants_are_fixed_when_built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    isolation = Isolation(read=["数据", "~/notes"], write=[Path("out")])
    assert isolation.read == (str(tmp_path / "数据"), str(tmp_path / "home/notes"))
    assert isolation.write == (str(tmp_path / "out"),)


def test_it_is_a_frozen_value_that_pickles():
    isolation = Isolation(timeout=2, read=["data"])
    assert {pickle.loads(pickle.dumps(isolation))} == {isolation}
    with pytest.raises(dataclasses.FrozenInstanceError):
        isolation.confine = False
