from hashlib import sha256

from autocontext.promotion import Provenance, Registry, SealedRows

ROWS = [f"row{number}" for number in range(100)]


def test_the_payload_hash_lists_files_in_order(kit):
    candidate = Registry(kit.app().store).register("s", "production", {"b": "2", "a": "1"}, Provenance("human", "me"))
    listing = f"a\0{sha256(b'1').hexdigest()}\nb\0{sha256(b'2').hexdigest()}\n"
    assert candidate.payload_hash == f"sha256:{sha256(listing.encode()).hexdigest()}"


def test_one_candidate_is_active_in_each_environment(kit):
    registry = Registry(kit.app().store)
    first, second, staged = (
        registry.register("s", environment, {"prompt.txt": text}, Provenance("human", "me"))
        for text, environment in (("1", "production"), ("2", "production"), ("1", "staging"))
    )
    for candidate in (staged, first, second, first):
        registry.activate(candidate, "forced")
    assert [registry.get(candidate.id).state for candidate in (first, second, staged)] == [
        "active",
        "deprecated",
        "active",
    ]
    assert registry.proof(first) is None


def test_each_use_of_sealed_rows_is_stricter_and_resuming_is_no_use(kit):
    sealed = SealedRows(kit.app().store, "production")
    alphas = [sealed.claim(run, ROWS, 100, True).alpha for run in ("a", "a", "b", "c")]
    assert alphas == [0.05, 0.05, 0.05 / 4, 0.05 / 9]


def test_testing_part_of_a_file_uses_all_of_it(kit):
    sealed = SealedRows(kit.app().store, "production")
    sealed.claim("a", ROWS, 20, True)
    assert sealed.claim("b", ROWS[::-1], 20, True).use == 2


def test_enough_fresh_rows_restore_power(kit):
    sealed = SealedRows(kit.app().store, "production")
    sealed.claim("a", ROWS, 500, True)
    fresh = [f"new{number}" for number in range(400)]
    assert sealed.preview(ROWS + fresh[:3], 500, True).use == 2
    assert (claim := sealed.preview(ROWS + fresh, 400, True)).use == 1
    assert set(claim.rows) == set(fresh)
