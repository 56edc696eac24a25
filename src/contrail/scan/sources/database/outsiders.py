"""Who reads and writes a database outside Airflow, from its query history.

A history does not say which statements are Airflow's. So a statement counts as Airflow's if a known job has one that
uses the same tables and columns, and no other user is more likely to be Airflow's.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import contrail.sql
from contrail.answers.questions.statements import StatementsReply
from contrail.capture.databases.postgres import LABEL
from contrail.model.facets import HISTORY_INTEGRATION
from contrail.model.lineage import DatasetId
from contrail.model.names import respell
from contrail.scan.facts import Fact, Job, LookedFor, Reader
from contrail.scan.sources.database.listing import Listing
from contrail.scan.sources.database.server import History, Name, PastStatement, Track
from contrail.scan.sources.database.uses import Use, Uses
from contrail.sql.types import TableName

JOB_TYPE = "DATABASE_USER"

_MOST_STATEMENTS_SHOWN = 200

_Used = tuple[PastStatement, Use]


@dataclass
class Outsiders:
    listing: Listing
    history: History
    scope: str
    """What the scan covers, for people."""
    wanted: Collection[Name]
    login: str | None

    def facts(self, known: StatementsReply, skipped: Collection[str], track: Track) -> Iterator[Fact]:
        uses = Uses(self.listing, self.history)
        skipped = {user.casefold() for user in skipped}
        statements = [past for past in self.history.statements if past.user.casefold() not in skipped]
        used = [(past, uses.of(past)) for past in track(statements, "Reading queries") if LABEL.strip() not in past.sql]
        used = [(past, use) for past, use in used if use.gaps or not use.tables.isdisjoint(self.wanted)]
        airflows = self._airflows(used, known, uses)

        by_user: dict[str, list[_Used]] = defaultdict(list)
        for past, use in used:
            if (past.user, use.key()) not in airflows:
                by_user[past.user].append((past, use))
        for user, own in sorted(by_user.items()):
            yield from self._of_user(user, own)

        since = self.history.since
        yield LookedFor(
            f"the users of {self.scope} in {self.history.name}",
            self.listing.namespace,
            since.isoformat() if since else None,
            self.history.is_whole and since is not None,
            tuple(sorted(self._maybe_used(used, uses))),
        )

    def _airflows(self, used: Sequence[_Used], known: StatementsReply, uses: Uses) -> set[tuple[str, Hashable]]:
        """The users and keys of the statements that are Airflow's."""
        senders: dict[Hashable, set[str]] = defaultdict(set)
        for past, use in used:
            senders[use.key()].add(past.user)
        # A job's bare names may have been looked up on any search path that the history has.
        paths = [path for path, _ in Counter(past.search_path for past, _ in used).most_common(3)]
        ran = _within_one_job(used, known)
        only_scanned: set[Hashable] = set()
        for script in known["scripts"]:
            for path in paths:
                for use in uses.of_each(script["sql"], path):
                    (ran if script["has_run"] or use.steps else only_scanned).add(use.key())
        if any(use.fingerprint for _, use in used):
            texts = {text for script in known["scripts"] if script["has_run"] for text in script["sql"].split(";\n")}
            ran.update(contrail.sql.fingerprint(text, self.listing.dialect) for text in texts)

        votes = Counter(user for key in ran & senders.keys() for user in senders[key])

        labelled = {past.user for past, _ in used if past.is_airflows}

        def likelihood(user: str) -> tuple[bool, int, bool, bool]:
            return user in labelled, votes[user], "airflow" in user.lower(), user == self.login

        found = set()
        for key in (ran | only_scanned) & senders.keys():
            first, *others = sorted(senders[key], key=likelihood, reverse=True)
            is_clear = not others or likelihood(first) > likelihood(others[0])
            if is_clear and any(likelihood(first)):
                found.add((first, key))
        return found

    def _of_user(self, user: str, used: Sequence[_Used]) -> Iterator[Reader | Job]:
        namespace = self.listing.namespace
        reading = [(past, use) for past, use in used if use.reads or use.gaps]
        if reading:
            whole = Use()
            for _, use in reading:
                whole.gaps |= use.gaps
                for dataset, columns in use.reads.items():
                    whole.reads[dataset] |= columns
            name = f"{user} reading {self.scope}"
            reads = whole.columns_read()
            yield Reader(namespace, name, reads, type=JOB_TYPE, gaps=list(whole.gaps), sql=self._sql(reading))

        writing = [(past, use) for past, use in used if use.steps]
        if writing:
            steps = [step for _, use in writing for step in use.steps]
            unknown = {dataset: ["*"] for _, use in writing for dataset in use.untraced}
            name = f"{user} writing {self.scope}"
            yield Job(namespace, name, HISTORY_INTEGRATION, JOB_TYPE, steps, unknown=unknown, sql=self._sql(writing))

    def _sql(self, used: Iterable[_Used]) -> list[tuple[str, str]]:
        texts = sorted({past.sql for past, _ in used})
        return [(sql, self.listing.dialect) for sql in texts[:_MOST_STATEMENTS_SHOWN]]

    def _maybe_used(self, used: Sequence[_Used], uses: Uses) -> set[str]:
        """What a bare name may have meant, and what triggers and keys may have reached."""
        names: set[Name] = set()
        for past, use in used:
            if not self.history.knows_search_paths:
                names.update(uses.maybe_meant(past.sql, use))

        pending = list({name for _, use in used for name in use.tables})
        followed = set(pending)
        while pending:
            texts = self.history.side_effects.get(pending.pop(), ())
            reached = {table.parts for text in texts for table in uses.named_in(text)}
            names |= reached
            pending += reached - followed
            followed |= reached
        datasets: Iterable[DatasetId | None] = (self.listing.dataset(TableName(name)) for name in names)
        return {respell(*dataset).name for dataset in datasets if dataset}


def _within_one_job(used: Sequence[_Used], known: StatementsReply) -> set[Hashable]:
    """The keys of the statements that only use one job's tables. That job may have sent no SQL, as for a bulk load.

    A query that only reads must bear Airflow's label too, since anybody may read what a job reads.
    """
    jobs_of: dict[tuple[bool, str], set[int]] = defaultdict(set)
    for number, job in enumerate(known["jobs"]):
        for name in (*job["reads"], *job["writes"]):
            jobs_of[False, name].add(number)
        for name in job["writes"]:
            jobs_of[True, name].add(number)

    found = set()
    for past, use in used:
        reads = {*use.reads, *(dataset for step in use.steps for dataset in step.reads)}
        writes = {dataset for step in use.steps for dataset in step.writes}
        jobs = [jobs_of[dataset in writes, respell(*dataset).name] for dataset in reads | writes]
        if (writes or past.is_airflows) and jobs and set[int].intersection(*jobs):
            found.add(use.key())
    return found
