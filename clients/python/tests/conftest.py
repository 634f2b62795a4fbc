from collections.abc import Iterator

import pytest
from deployment import Deployment, deploy


@pytest.fixture(scope="session")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Deployment]:
    """For tests that harm no gateway. Each uses an id of its own."""
    with deploy(tmp_path_factory.mktemp("shared"), 1, THRONG_DOWNLINK_OWN_STREAMS="MNLocationReport") as deployment:
        yield deployment
