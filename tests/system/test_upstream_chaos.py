import pytest

from tests.upstream_chaos import run_chaos


@pytest.mark.timeout(1800)
@pytest.mark.parametrize("kind", ["llamacpp", "vllm"])
def test_jobs_outlive_solq_and_then_a_real_upstream(kind, real_upstream, tmp_path):
    with real_upstream(kind) as upstream:
        assert min(run_chaos(upstream, tmp_path, jobs=15, max_tokens=40, slots=4)) >= 2
