"""What the names in a formula, and its dot, stand for."""

import pytest

from cvglm import CVGLMError
from cvglm._formula import resolve_scope


def test_a_context_replaces_the_callers_names():
    def public_call(context=None):
        return resolve_scope(context)

    cutoff = 3
    assert public_call()["cutoff"] == cutoff
    assert public_call({"degree": 2}) == {"degree": 2}
    assert public_call({}) == {}
    with pytest.raises(CVGLMError, match="context must be a mapping.*not list"):
        public_call(["cutoff"])
