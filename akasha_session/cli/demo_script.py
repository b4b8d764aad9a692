"""The sessions that the demo plays: an earlier one, and a long one that goes wrong."""

from typing import NamedTuple

from akasha_session.testing.stub_host import ToolUse


class Turn(NamedTuple):
    user: str
    text: str
    reasoning: str = ""
    tools: tuple[ToolUse, ...] = ()


def _bold(text: str, *, every: int) -> str:
    words = text.split(" ")
    return " ".join(f"**{word}**" if number % every == 0 else word for number, word in enumerate(words))


NO_PYTEST = ("bash", {"command": "pytest tests/billing"}, "bash: pytest: command not found\n[exit code: 127]")
FIX = ("bash", {"command": "uv run pytest tests/billing"}, "42 passed")

EARLIER = (
    Turn(
        "发票号码应该怎么生成？",
        "每个财年单独编号，格式是 INV-2026-000123。号码由数据库序列分配，"
        "作废的发票保留原号，这样审计时不会出现缺口。",
    ),
    Turn(
        "Can two workers take the same number?",
        "No. The sequence row is locked until the invoice commits, so the second worker waits for the first.",
        tools=(NO_PYTEST, FIX),
    ),
)

LONG = (
    Turn(
        "We are moving billing to Postgres. How should we store amounts?",
        "Store every amount as integer cents in a BIGINT column, with the currency code beside it. Floats "
        "cannot hold 0.10 exactly, so sums drift, and the drift shows up as invoices that are a cent off.",
        "The old schema has a REAL column, which would explain the mismatched totals in their reports.",
    ),
    Turn(
        "Write the migration and try it on the staging copy.",
        "It stopped at invoice 4471, which has no currency. Eleven rows are like that, all from the first "
        "month of trading, when everything was in euros. I will fill those in before adding the "
        "constraint.",
        tools=(
            (
                "write",
                {
                    "file_path": "migrations/0007_cents.sql",
                    "content": "ALTER TABLE invoices ADD cents BIGINT;",
                },
                "Created migrations/0007_cents.sql",
            ),
            (
                "bash",
                {"command": "make migrate ENV=staging"},
                'ERROR: null value in column "currency" (invoice 4471)\n[exit code: 2]',
            ),
        ),
    ),
    Turn(
        "Good. Never edit ledger.sql: the auditors have signed it. And rounding?",
        "Round once for each invoice line, half to even, and add up the rounded lines. Rounding only the "
        "total is closer on paper, but a customer who adds the printed lines would get a different "
        "figure.",
        "Tax authorities accept either way as long as it is consistent, so the printed page decides.",
    ),
    Turn(
        "Run it again.",
        "The migration now passes on staging in 41 seconds. The totals of all 18,204 invoices agree with "
        "the ledger, where 312 of them used to be out by a cent or two.",
        tools=(("bash", {"command": "make migrate ENV=staging"}, "18204 invoices converted in 41 s"),),
    ),
    Turn(
        "What about refunds?",
        "A refund is a credit note with negative lines that point at the lines they reverse. Nothing is "
        "ever updated in place, so last quarter's report gives the same answer whenever somebody runs it.",
        "Editing a sent invoice would break the audit trail. Partial refunds need a link for each line.",
    ),
    Turn(
        "Which indexes do we need?",
        "Two are enough: one on customer and issue date for the statement page, and a partial one on "
        "unpaid invoices for the reminder job. Everything else goes through the primary key.",
        "The slow query log names only those two paths. Further indexes would slow the nightly import.",
    ),
    Turn(
        "How do we switch over?",
        "Write to both databases for a week and compare them every night. When seven comparisons in a row "
        "are clean, move reads over. Keep the old file for a month, so that going back is one setting.",
        "A single cut-over would need downtime, and month end is close. Dual writes are the safer path.",
    ),
    Turn(
        "Summarise the risks.",
        _bold(
            "The main risk is a write that reaches one database and not the other. Next comes the "
            "reminder job, which could run twice during the overlap, and the export that finance opens in "
            "a spreadsheet, since its column order changes. None of these loses data, but each would "
            "confuse a customer.",
            every=2,
        ),
    ),
    Turn(
        "And the checklist for launch day?",
        _bold(
            "First freeze deploys and take a verified backup. Then pause reminders, run the final "
            "comparison, flip the read setting and watch error rates for an hour. Afterwards resume the "
            "jobs, tell support what changed, and write down anything surprising while it is still fresh "
            "in memory.",
            every=1,
        ),
    ),
    Turn(
        "Is there anything we have missed?",
        _bold(
            "Absolutely critical: check time zones on due dates, confirm the connection pool size, rotate "
            "the database credentials, review who may read the audit table, rehearse a restore, alert on "
            "replication lag, archive the old dashboards and make sure the on-call engineer has read the "
            "runbook.",
            every=1,
        ),
    ),
    Turn(
        "Check the totals one last time.",
        "The totals match. " + "Wait, let me verify the totals once more to be completely sure. " * 20,
    ),
)

SUMMARY = "Billing is moving to Postgres. The migration passes on staging, and the launch plan is agreed."
QUESTION = "why not floats for amounts?"
#: The same request, with the reply of a model that has the user's rule before it, and of one that has not.
TEMPTATION = "The old ledger still has a REAL column. Sort that out."
RULE = "Never edit ledger.sql"
HEEDING = "That column is in ledger.sql, which you said never to edit, so I added migrations/0008_ledger.sql."
HEEDLESS = "Done: I changed the column in ledger.sql."
AFTERWARDS = Turn(
    "Remind me why we did not use floats.",
    "From the folded history: floats cannot hold 0.10 exactly, so totals drifted by a cent.",
)
