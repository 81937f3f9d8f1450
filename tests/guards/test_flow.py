import pytest

from safetools import ConfigError
from safetools.guards.flow import Flow

pytestmark = pytest.mark.claim(id="FLOW-3")


def test_the_saved_state_holds_every_part_and_adds_to_what_is_there():
    saved = {"private": True, "user_urls": ["https://a/", "https://b/"], "trusted_origins": ["https://c"]}
    flow = Flow(user_urls={"https://z/"}, trusted_origins={"https://y"})
    flow.absorb(saved)
    assert flow.to_json() == {
        "private": True,
        "user_urls": ["https://a/", "https://b/", "https://z/"],
        "trusted_origins": ["https://c", "https://y"],
    }


@pytest.mark.parametrize("key", ["user_urls", "trusted_origins"])
def test_damaged_state_is_an_error_that_names_the_key(key):
    with pytest.raises(ConfigError, match=f"^{key} must be a list"):
        Flow().absorb({key: "https://a/"})
