"""How the tests in this folder judge a run."""


def assert_verified(result, scenario):
    assert f"{scenario}: verified" in result.check().stdout, result


def assert_fails(result, symptom=""):
    print(result)  # pytest -rP shows how each MPI fails.
    assert not result.ok and "verified" not in result.stdout, result
    assert symptom in result.stderr, result


def lines_with(result, *words):
    return [line for line in result.sluice_lines if all(word in line for word in words)]


def assert_repaired(result, scenario):
    assert_verified(result, scenario)
    assert len(lines_with(result, "wrapped", "repaired")) == 1, result
