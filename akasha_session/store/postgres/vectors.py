"""Keep vectors while other replicas do."""

from akasha_session.store.vectors import Vectors, Waiting

_CLAIM_SECONDS = 60  # after this, the replica that claimed a message is taken to have died


class PostgresVectors(Vectors):
    def claim(self, limit: int, *, from_others: bool) -> list[Waiting]:
        claimed = self._claim("claimed_until < now()", limit)
        return self._claim("true", limit) if from_others and not claimed else claimed

    def lock(self) -> None:
        # So ids commit in rising order, which `signs` relies on, and no vector arrives for an erased text.
        self._db.execute("SELECT pg_advisory_xact_lock(hashtext(current_schema), -3)")

    def _claim(self, where: str, limit: int) -> list[Waiting]:
        return self._messages(
            f"""UPDATE unembedded SET claimed_until = now() + interval '{_CLAIM_SECONDS} seconds'
                WHERE text = ANY (ARRAY(SELECT text FROM unembedded WHERE {where}
                                        ORDER BY time_ms DESC LIMIT ? FOR UPDATE SKIP LOCKED))
                RETURNING text""",
            limit,
        )
