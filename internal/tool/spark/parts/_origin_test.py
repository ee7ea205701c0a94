import unittest

from .folder import Json, Mistake
from .origin import Origin, choose_origin

OF_MBATCH = {"query": "q", "epoch": 4, "attempt": "a"}
FIRST, MOVED = Origin("s", "q", ["t"], None), Origin("s", "q", ["t"], OF_MBATCH)


def own(origin: Origin, batch: int) -> Json:
    return {"query": "q", "epoch": origin.epoch(batch), "attempt": origin.attempt(batch)}


def foreign(epoch: int, query: str = "q") -> Json:
    return {"query": query, "epoch": epoch, "attempt": f"m{epoch}"}


# The checkpoint's origin, its last planned and done batches, the sinks' markers, and what comes of them.
CASES: list[tuple[Origin | None, int, int, list[Json | None], str]] = [
    (None, -1, -1, [], "begins at 0"),
    (None, -1, -1, [None, None], "begins at 0"),
    (None, -1, -1, [OF_MBATCH, OF_MBATCH], "begins at 5"),
    (None, -1, -1, [OF_MBATCH, None], "not all at that batch"),
    (None, -1, -1, [OF_MBATCH, foreign(3)], "not all at that batch"),
    (FIRST, 7, 7, [], "resumes"),
    (FIRST, 0, -1, [None], "resumes"),
    (FIRST, 0, -1, [own(FIRST, 0), None], "resumes"),
    (FIRST, 0, 0, [None], "does not have it"),
    (FIRST, 3, 2, [own(FIRST, 3), own(FIRST, 2)], "resumes"),
    (FIRST, 3, 2, [own(FIRST, 1)], "does not have it"),
    (FIRST, 3, 2, [own(FIRST, 9)], "begins at 10"),
    (FIRST, 3, 2, [foreign(3)], "begins at 4"),
    (FIRST, 3, 2, [foreign(9, "other")], "other output"),
    (MOVED, 0, -1, [OF_MBATCH], "resumes"),
    (MOVED, 0, -1, [None], "does not have it"),
    (MOVED, 0, -1, [foreign(5)], "begins at 6"),
    (MOVED, 0, 0, [OF_MBATCH], "does not have it"),
    (MOVED, 1, 1, [own(MOVED, 1)], "resumes"),
    (MOVED, 1, 0, [own(MOVED, 1), foreign(6)], "not all at that batch"),
]


def outcome(old: Origin | None, planned: int, done: int, markers: list[Json | None], table: str, obstacle: str) -> str:
    try:
        chosen = choose_origin(old, planned, done, {str(i): marker for i, marker in enumerate(markers)}, [table], obstacle)
    except Mistake as mistake:
        return str(mistake)
    return "resumes" if chosen is old else f"begins at {chosen.epoch(0)}"


class ChooseOrigin(unittest.TestCase):
    def test_cases(self) -> None:
        for case in CASES:
            with self.subTest(case):
                self.assertIn(case[4], outcome(*case[:4], "t", ""))
                moves = case[4].startswith("begins") and any(case[3])
                self.assertIn("it has state" if moves else case[4], outcome(*case[:4], "t", "it has state"))

    def test_other_streams(self) -> None:
        self.assertIn("cannot change", outcome(FIRST, 1, 1, [own(FIRST, 1)], "u", ""))
        self.assertEqual("begins at 0", outcome(FIRST, -1, -1, [None], "u", ""))
