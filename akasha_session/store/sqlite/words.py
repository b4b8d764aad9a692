"""The full-text index, in FTS5."""

import json
from collections.abc import Collection, Sequence
from itertools import islice

from akasha_session.names import hashed_name
from akasha_session.store.reader import SessionFilter, stored
from akasha_session.store.words import STEM_MARK, NewText, Term, TextFilter, Words, key_of, text_sql

_LISTED = "(SELECT value FROM json_each(?))"
_REMOVED_AT_ONCE = 512
_FEW = 20  # texts: up to here, seeking each among a term's matches is cheaper than passing them all
# FTS5 tells how often a text uses a word only through bm25(). This table keeps no lengths, so the score with
# endless weight is to the plain one as 1 + c / uses, with one `c` for all texts. Stems are given no weight.
_C_BY_USES = "(bm25(words, 1e12, 0) / bm25(words, 1, 0) - 1)"
_USED_ONCE = f'"{STEM_MARK * 2}"'  # by the row that schema.sql adds


class Fts5Words(Words):
    def add(self, texts: Sequence[NewText]) -> None:
        from akasha_session.store.writer import insert

        marks = {scope: _scope_word(scope) for scope in {text.scope for text in texts}}
        rows = [
            (key_of(text, shape), text, words, f"{marks[scope]} {stems}")
            for text, scope, (shape, words, stems) in texts
        ]
        # They reach FTS5 in one statement and in order of key, as otherwise it writes out many small pieces.
        self.db.execute(
            "CREATE TEMP TABLE IF NOT EXISTS new_words (key INTEGER PRIMARY KEY, text, said, marked)"
        )
        insert(self.db, "new_words", ("key", "text", "said", "marked"), sorted(rows))
        self.db.execute("INSERT INTO words (rowid, said, marked) SELECT key, said, marked FROM new_words")
        self.db.execute("INSERT INTO word_rows SELECT text, key, marked FROM new_words")
        self.db.execute("DELETE FROM new_words")

    def remove(self, texts: Collection[int]) -> None:
        from akasha_session.search.terms import index_words
        from akasha_session.store.writer import insert

        self.db.execute("CREATE TEMP TABLE IF NOT EXISTS old_words (text INTEGER PRIMARY KEY, said)")
        rows = ((text, index_words(body)) for text, body in self.bodies(texts))
        while batch := list(islice(rows, _REMOVED_AT_ONCE)):
            insert(self.db, "old_words", ("text", "said"), batch)
            # A contentless table forgets a row only when told its words again.
            self.db.execute(
                """INSERT INTO words (words, rowid, said, marked)
                   SELECT 'delete', key, said, marked FROM old_words CROSS JOIN word_rows USING (text)
                   ORDER BY key"""
            )
            self.db.execute("DELETE FROM word_rows WHERE text IN (SELECT text FROM old_words)")
            self.db.execute("DELETE FROM old_words")

    def keys(self, texts: Collection[int]) -> list[int]:
        return self._numbers(f"SELECT key FROM word_rows WHERE text IN {_LISTED}", [json.dumps(list(texts))])

    def count(self, terms: Sequence[Term], scope: str | None, most: int | None = None) -> list[int]:
        in_scope = self._in_scope(scope)
        expressions = json.dumps([_expression(term) + in_scope for term in terms])
        sql = "SELECT (SELECT count(*) FROM (SELECT 1 FROM words(value) LIMIT ?)) AS key FROM json_each(?)"
        return self._numbers(sql, [-1 if most is None else most, expressions])

    def holders(self, terms: Sequence[Term], which: TextFilter, limit: int | None = None) -> list[int]:
        expression = " AND ".join(map(_expression, terms)) + self._in_scope(which.sessions.scope)
        keys = which.keys()
        sql = "SELECT rowid AS key FROM words(?) w WHERE rowid >= ? AND rowid < ?"
        values: list[object] = [expression, keys.start, keys.stop]
        if which.narrows():
            of_sessions, session_values = which.sessions.sql()
            of_segments, segment_values = which._replace(sessions=SessionFilter()).sql()
            sql += f""" AND EXISTS (
                SELECT 1 FROM segments g WHERE g.text = {text_sql("w.rowid")} AND {of_segments}
                AND +g.session IN (SELECT key FROM sessions s WHERE {of_sessions}))"""
            values += [*segment_values, *session_values]
        return self._numbers(f"{sql} ORDER BY rowid LIMIT ?", [*values, -1 if limit is None else limit])

    def uses(self, terms: Sequence[Term], keys: Collection[int]) -> list[dict[int, int]]:
        found: list[dict[int, int]] = [{} for _ in terms]
        if not keys:
            return found
        counted: dict[int, str] = {}
        phrases: dict[int, str] = {}
        for number, term in enumerate(terms):
            is_phrase = any(" " in spelling for spelling in term.spellings)
            (phrases if is_phrase else counted)[number] = _expression(term)
        passing = f"w.rowid BETWEEN {min(keys):d} AND {max(keys):d} AND +w.rowid IN {_LISTED}"
        searches = [(phrases, "1", f"w.rowid IN {_LISTED}" if len(keys) <= _FEW else passing)]
        if counted:
            [(c,)] = self.db.execute(f"SELECT {_C_BY_USES} FROM words(?)", (_USED_ONCE,))
            searches.append(
                (counted, f"ifnull(CAST({c or 0!r} / {_C_BY_USES} + 0.5 AS INTEGER), 0)", passing)
            )
        for expressions, times, among in searches:
            sql = f"""SELECT CAST(j.key AS INTEGER), w.rowid, {times}
                      FROM json_each(?) j CROSS JOIN words(j.value) w WHERE {among}"""
            for number, key, count in self.db.execute(sql, (json.dumps(expressions), json.dumps(list(keys)))):
                found[number][key] = count
        return found

    def _in_scope(self, scope: str | None) -> str:
        """Write what keeps an expression to a scope, unless the index has no other."""
        if scope is None:
            return ""
        sql = "SELECT 1 FROM sessions WHERE scope < ?1 OR scope > ?1 LIMIT 1"
        has_others = self.db.execute(sql, (stored(scope),)).fetchone()
        return f' AND "{_scope_word(stored(scope))}"' if has_others else ""

    def _numbers(self, sql: str, values: Sequence[object]) -> list[int]:
        """Read a column `key` as one JSON array, which is far cheaper than a row for each."""
        [(array,)] = self.db.execute(f"SELECT json_group_array(key) FROM ({sql})", values)
        numbers: list[int] = json.loads(array)
        return numbers


def _scope_word(scope: str) -> str:
    return f"{STEM_MARK * 2}{hashed_name(scope)[:12]}0"  # the stemmer leaves a word that ends in a digit


def _expression(term: Term) -> str:
    """Write a term for FTS5. Its words hold no quote or other sign."""
    if term.near:
        spellings = ['NEAR("{}" "{}", 1)'.format(*spelling.split()) for spelling in term.spellings]
    else:
        spellings = [f'"{s[:-1]}"*' if s.endswith("*") else f'"{s}"' for s in term.spellings]
    return f"({' OR '.join(spellings)})"
