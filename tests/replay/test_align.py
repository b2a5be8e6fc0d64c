from hypothesis import given
from hypothesis import strategies as st

from guardgap_replay._diff.align import differences

SEQUENCES = st.lists(st.integers(0, 12), max_size=150)


@given(SEQUENCES, SEQUENCES)
def test_the_differences_turn_one_sequence_into_the_other(old, new):
    patched = list(old)
    for gone, came in reversed(list(differences(old, new))):
        patched[gone] = new[came]
    assert patched == new


def test_a_long_insertion_is_one_difference():
    old = [each for n in range(500) for each in (n, "ok")]
    new = [*old[:100], *["retry", "ok"] * 200, *old[100:]]
    assert list(differences(old, new)) == [(slice(100, 100), slice(100, 500))]
