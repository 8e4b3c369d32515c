from solq.batches.kinds import KIND_OF_ENDPOINT, KINDS
from solq.openai.bodies import BODIES
from solq_workers.worker import CHORE_KINDS


def test_a_worker_runs_the_chores_of_every_kind():
    named = {chore for kind in KINDS for chore in (kind.start_chore, kind.advance_chore)}
    assert named <= {chore.name for chore in CHORE_KINDS}


def test_every_endpoint_that_a_file_may_name_has_result_files():
    assert all(KIND_OF_ENDPOINT[endpoint].has_result_files for endpoint in BODIES)
