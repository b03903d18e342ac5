"""How the tests in this folder judge a run."""

from harness import SEGFAULT

# The MPI follows a wrapped displacement. Where the kernel copies for it, UCX and Intel MPI abort,
# and MPICH 5 ends the job with MPI_ERR_OTHER or MPI_ERR_IN_STATUS.
WILD_ADDRESS = rf"{SEGFAULT}|Bad address|cma_read_nbytes|errno 14|exit status 1[57]\b"


def assert_verified(result, scenario):
    assert f"{scenario}: verified" in result.check().stdout, result


def assert_fails(result, symptom):
    print(result)  # pytest -rP shows how each MPI fails.
    assert "verified" not in result.check_failure(symptom).stdout, result


def lines_with(result, *words):
    return [line for line in result.sluice_lines if all(word in line for word in words)]


def assert_repaired(result, scenario):
    assert_verified(result, scenario)
    assert len(lines_with(result, "wrapped", "repaired")) == 1, result
