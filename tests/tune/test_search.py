"""The search and the duel, with made-up times."""

from itertools import count, cycle

import pytest

from lanewise.tune.duel import ROUNDS, Score, duel
from lanewise.tune.search import Bug, Entry, Search, Skipped


def outcome(old, new):
    *_, score = scores = list(duel(cycle(old).__next__, cycle(new).__next__))
    return score.is_won, len(scores)


def test_a_win_takes_every_round_and_a_margin():
    assert outcome([1.0], [0.9]) == (True, ROUNDS)
    assert not outcome([1.0], [0.99])[0]


def test_a_hopeless_challenger_gets_one_round():
    assert outcome([1.0], [2.0]) == (False, 1)


def test_one_stall_decides_nothing():
    assert not outcome([9.0, *[1.0] * ROUNDS], [1.0])[0]
    assert outcome([1.0], [0.8, 9.0, *[0.8] * ROUNDS])[0]


def test_a_machine_that_speeds_up_favours_neither():
    turn = (0.9**at for at in count()).__next__
    assert not list(duel(turn, turn))[-1].is_won


class Table:
    """A candidate's code is its one number, and its time is looked up."""

    def __init__(self, times, wrong=(), lucky=()):
        self.times, self.wrong, self.lucky, self.tried = times, wrong, lucky, []

    def challenge(self, steps, incumbent):
        self.tried.append(code := steps[0]["n"])
        if isinstance(self.times[code], BaseException):
            raise self.times[code]
        return code, self._score(self.times[incumbent], self.times[code])

    def rematch(self, challenger, incumbent):
        return self._score(self.times[incumbent], self.times[incumbent if challenger in self.lucky else challenger])

    def verify(self, code):
        if code in self.wrong:
            raise Bug("it disagrees")
        return 7

    def _score(self, old, new):
        return Score(old, new, old / new, new < old)


def searched(table, budget=100):
    def around(best):
        at = best[0]["n"]
        return ([{"n": n}].copy for n in (at - 1, at + 1, at + 2) if 0 <= n < len(table.times))

    search = Search(table, Entry([{"n": 0}], 0))
    return search, search.run(around, budget, lambda _: None, count().__next__)


def test_the_search_climbs_and_tries_nothing_twice():
    search, is_exhausted = searched(table := Table([8, 4, 5, 2, 3]))
    winner, score, calls = search.settle()
    assert (winner.code, score.speedup, calls, is_exhausted) == (3, 4, 7, True)
    assert table.tried == [1, 2, 3, 4]


def test_the_budget_ends_the_search():
    search, is_exhausted = searched(Table([8, 4, 2, 1]), budget=2)
    assert (search.best.code, is_exhausted) == (1, False)


def test_a_bug_is_recorded_and_an_illegal_candidate_only_counted():
    search, _ = searched(Table([8, Bug("wrong"), Skipped("illegal")]))
    assert search.settle()[0] is search.default
    assert (search.faults, search.skipped) == ([("wrong", [{"n": 1}])], {"illegal": 1})


@pytest.mark.parametrize(("table", "faults"), [(Table([8, 4, 2], wrong=[2]), 1), (Table([8, 4, 2], lucky=[2]), 0)])
def test_a_winner_that_fails_at_the_end_gives_way_to_the_one_before(table, faults):
    search, _ = searched(table)
    assert (search.settle()[0].code, len(search.faults)) == (1, faults)
