import json

import pytest

from eventscope.errors import EventscopeError
from eventscope.extras import import_extra


def test_an_installed_package_is_returned():
    assert import_extra("json", extra="cluster", needed_by="--scheduler") is json


def test_a_missing_package_names_the_feature_and_the_install_command():
    with pytest.raises(EventscopeError, match=r'--scheduler needs .* pip install "\.\[cluster\]"'):
        import_extra("not_installed", extra="cluster", needed_by="--scheduler")
