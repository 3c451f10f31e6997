"""Counts the uses of sealed rows, so that trying again and again is no way round the gate."""

import json
from collections.abc import Sequence

import attrs

from autocontext.promotion.paired import ALPHA, smallest_provable_gain
from autocontext.promotion.schema import SCHEMA
from autocontext.records import dumps, loads
from autocontext.store import Store


@attrs.frozen
class Claim:
    """The rows that one test may use, in the order to use them."""

    rows: tuple[str, ...]
    use: int
    """1 when the rows are fresh."""

    @property
    def alpha(self) -> float:
        """These add up to 8.3% over any number of uses."""
        return ALPHA / self.use**2

    @property
    def caution(self) -> str:
        if self.use == 1:
            return ""
        return (
            f"This is use {self.use} of these sealed rows, so the test is stricter ({self.alpha:.2%} for chance, "
            f"not {ALPHA:.0%}). Fresh rows would restore its power."
        )


@attrs.frozen
class SealedRows:
    store: Store
    pool: str
    """Uses are counted within a pool, so that rehearsals with a stand-in spend nothing real."""

    def preview(self, rows: Sequence[str], most: int, pass_fail: bool) -> Claim:
        """The strongest test on offer: all of the rows at a strict level, or the fresher ones at an easier."""
        uses = self._uses(rows)
        claims = [
            Claim(tuple(row for row in rows if uses.get(row, 0) <= used)[:most], used + 1)
            for used in sorted({uses.get(row, 0) for row in rows} or {0}, reverse=True)
        ]
        return min(claims, key=lambda claim: smallest_provable_gain(len(claim.rows), pass_fail, claim.alpha) or 2)

    def claim(self, run_id: str, rows: Sequence[str], most: int, pass_fail: bool) -> Claim:
        """Spend a use of the rows before any is looked at. Asking again for the same run spends nothing."""
        with self.store.transaction(SCHEMA):
            if held := self.held(run_id):
                return held
            claim = self.preview(rows, most, pass_fail)
            return self._charge(run_id, rows, claim) if claim.rows else claim

    def refund(self, run_id: str, rows: Sequence[str]) -> None:
        """Take back the use of a run that ended without comparing a single row."""
        with self.store.transaction(SCHEMA) as db:
            if db.execute("DELETE FROM promotion_claims WHERE run_id = ?", [run_id]).rowcount:
                sql = "UPDATE promotion_sealed_uses SET uses = uses - 1 WHERE pool = ? AND row = ?"
                db.conn.executemany(sql, ((self.pool, row) for row in rows))

    def held(self, run_id: str) -> Claim | None:
        found = self.store.read(SCHEMA).execute("SELECT claim FROM promotion_claims WHERE run_id = ?", [run_id])
        return next((loads(text, Claim) for (text,) in found.fetchall()), None)

    def repeat(self, run_id: str, rows: Sequence[str], claim: Claim) -> bool:
        """Spend a use that was claimed in a copy of this store. True if it has been spent here meanwhile."""
        with self.store.transaction(SCHEMA):
            spent = max(self._uses(claim.rows).values(), default=0) >= claim.use
            self._charge(run_id, rows, claim)
        return spent

    def _uses(self, rows: Sequence[str]) -> dict[str, int]:
        sql = "SELECT row, uses FROM promotion_sealed_uses WHERE pool = ? AND row IN (SELECT value FROM json_each(?))"
        return dict(self.store.read(SCHEMA).execute(sql, [self.pool, json.dumps(list(rows))]))

    def _charge(self, run_id: str, rows: Sequence[str], claim: Claim) -> Claim:
        """Every row is charged, tested or not: else a large file would offer one fresh chance after another."""
        db = self.store.open(SCHEMA)
        db.conn.executemany(
            "INSERT INTO promotion_sealed_uses VALUES (?, ?, ?) "
            "ON CONFLICT DO UPDATE SET uses = max(uses + 1, excluded.uses)",
            ((self.pool, row, claim.use) for row in rows),
        )
        db.execute("INSERT INTO promotion_claims VALUES (?, ?)", [run_id, dumps(claim)])
        return claim
