import pytest

from vicinal.errors import InputError
from vicinal.runtime.memory import bytes_in, capped, container_limits, require_memory, total_memory


@pytest.mark.parametrize(
    ("typed", "size"),
    [
        ("8GiB", 8 * 2**30),
        (" 1.5 gib ", 3 * 2**29),
        ("8g", 8 * 2**30),
        ("768Mi", 3 * 2**28),
        ("1500MB", 1_500_000_000),
        ("2TB", 2 * 10**12),
        ("900000000B", 900_000_000),
        (2**30, 2**30),
        (4e9, 4 * 10**9),
    ],
)
def test_a_size_is_read_in_its_unit(typed, size):
    assert bytes_in(typed) == size


@pytest.mark.parametrize("typed", ["", "lots", "-8GiB", "8 gigs", "1,5GB", "50%", True])
def test_what_is_no_size_is_refused(typed):
    with pytest.raises(InputError, match="such as 8GiB"):
        bytes_in(typed)


@pytest.mark.parametrize("typed", ["8", 0, "767MiB"])
def test_too_little_is_refused(typed):
    with pytest.raises(InputError, match="at least 768MiB"):
        bytes_in(typed)


def test_a_cap_holds_for_its_block_and_never_exceeds_the_machine():
    machine = total_memory()
    with capped("800MiB"), capped(None), pytest.raises(InputError, match=r"--memory allows 0\.8 GiB"):
        require_memory(2**30, "It", "")
    with capped("1000TiB"):
        assert total_memory() == machine


@pytest.mark.parametrize(
    ("groups", "files", "limits"),
    [
        ("0::/", {"memory.max": "100"}, [100]),
        ("0::/pod/box", {"pod/box/memory.max": "max", "pod/memory.max": "200"}, [200]),
        ("5:cpu:/other\n4:memory:/box", {"memory/box/memory.limit_in_bytes": "300"}, [300]),
        ("4:memory:/docker/unseen", {"memory/memory.limit_in_bytes": "400"}, [400]),
        ("0::/", {}, []),
        (None, {"memory.max": "100"}, []),
    ],
)
def test_the_limits_of_a_container_and_those_above_it(tmp_path, groups, files, limits):
    texts = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for name, text in (texts | ({"proc/self/cgroup": groups} if groups else {})).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert list(container_limits(tmp_path)) == limits
