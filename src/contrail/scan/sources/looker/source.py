"""Scan a LookML project: its dashboards and its explores.

Every explore is a reader, also one that a dashboard uses: people build on explores in Looker, where LookML cannot see.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import quote

from contrail.scan.facts import Fact, Note
from contrail.scan.scanning import Context, Source
from contrail.scan.sources.bi import readers
from contrail.scan.sources.bi.api import Site
from contrail.scan.sources.bi.connections import Connection, Stated
from contrail.scan.sources.bi.placing import Places, some_of
from contrail.scan.sources.bi.readers import Item
from contrail.scan.sources.bi.uses import Rows, UnreadError, Use, merged, tables_in
from contrail.scan.sources.looker.dashboards import asked_by, parts_of
from contrail.scan.sources.looker.model import Model
from contrail.scan.sources.looker.project import MODEL_ENDING, Block, File, Project, is_dashboard, texts
from contrail.scan.sources.looker.views import MISSING
from contrail.support.errors import ContrailError


@dataclass(frozen=True)
class Options:
    connections: Sequence[str] = ()
    url: str | None = None
    owners: Sequence[str] = ()
    project: str | None = None


def source(folder: Path, options: Options) -> Source:
    project = Project(folder)
    name = options.project or project.name
    link = Site.at(options.url, "dashboards|explore|browse|projects").url if options.url else None
    return Source("looker", name, _Scan(project, name, Stated(options.connections), link, options.owners).read)


@dataclass
class _Scan:
    project: Project
    name: str
    stated: Stated
    url: str | None
    owners: Sequence[str]

    def read(self, context: Context) -> Iterator[Fact]:
        project = self.project
        names = [name for name in project.paths if name.lower().endswith(MODEL_ENDING)]
        model_files = [
            file for file in map(project.file, context.track(names, "Reading models")) if not file.is_imported
        ]
        if not model_files:
            raise ContrailError(f"the folder holds no model of LookML, whose name would end in {MODEL_ENDING}")
        files = {_model_name(file): project.files_of(file) for file in model_files}
        models = self._models(files, context)
        dashboard_files = [project.file(name) for name in project.paths if is_dashboard(name)]
        items = [*self._dashboards(dashboard_files, files, models), *self._explores(models)]

        read = (*dashboard_files, *(file for included in files.values() for file in included))
        problems = sorted({f"{file.problem}." for file in read if file.problem})
        looked_for = f"the explores and LookML dashboards of the Looker project {self.name}"
        yield from readers.facts(context, f"looker://{self.name}", items, self.stated, looked_for, problems)
        if project.unmatched:
            yield Note(f"These includes fit no file in the folder: {some_of(project.unmatched)}.")

    def _models(self, files: Mapping[str, Sequence[File]], context: Context) -> dict[str, Model]:
        """How SQL is read depends on its database. So the tables are looked up first, to learn which kind that is."""
        drafts = {}
        for name, included in files.items():
            written = [text for file in included for text in texts(file.content, "connection")]
            connection = self.project.with_constants(written[-1]) if written else f"of the model {name}"
            drafts[name] = Model(self.project, included, self.stated.get(connection) or Connection(connection))
        uses = []
        for model in context.track(
            [each for each in drafts.values() if not each.connection.database], "Finding tables"
        ):
            for name in model.explores.names():
                with suppress(UnreadError, RecursionError):  # which the explore's own reading reports
                    explore = model.explore(name)
                    uses += [explore.tables()] if explore else []
        places = Places(context.backend, tables_in(uses))
        for name, draft in drafts.items():
            scheme = places.scheme_of(draft.connection)
            if scheme:
                drafts[name] = Model(self.project, files[name], Connection(draft.connection.name, scheme))
        return drafts

    def _explores(self, models: Mapping[str, Model]) -> Iterator[Item]:
        for model_name, model in models.items():
            for name in model.explores.names():
                link = self.url and f"{self.url}/explore/{quote(model_name)}/{quote(name)}"
                yield Item("EXPLORE", name, f"{model_name}.{name}", partial(model.whole, name), link, self.owners)

    def _dashboards(
        self, found: Sequence[File], files: Mapping[str, Sequence[File]], models: Mapping[str, Model]
    ) -> Iterator[Item]:
        includers: dict[str, list[str]] = {file.name: [] for file in found}
        for model_name, included in files.items():
            for file in included:
                includers.get(file.name, []).append(model_name)
        by_name = {str(dashboard["dashboard"]): dashboard for file in found for dashboard in file.dashboards}
        unreadable = {name for name, included in files.items() if included[-1].problem}
        reading = _Dashboards(self.project, models, by_name, unreadable, any(file.problem for file in found))
        for file in found:
            homes = includers[file.name]
            for dashboard in file.dashboards:
                if dashboard.get("extension") == "required" or (file.is_imported and not homes):
                    continue
                name = str(dashboard["dashboard"])
                link = f"{self.url}/dashboards/{quote(homes[0])}::{quote(name)}" if self.url and homes else None
                title = self.project.with_constants(next(iter(texts(dashboard, "title")), name))
                read = partial(reading.use_of, dashboard, homes or list(models))
                description = next(iter(texts(dashboard, "description")), None)
                yield Item("DASHBOARD", name, title, read, link, self.owners, description)


@dataclass
class _Dashboards:
    project: Project
    models: Mapping[str, Model]
    by_name: Mapping[str, Block]
    unreadable_models: set[str]
    has_unreadable_file: bool

    def use_of(self, dashboard: Block, homes: Sequence[str]) -> Use:
        """An element that names no model uses the one that includes its dashboard."""
        parts, is_whole = parts_of(dashboard, self.by_name)
        if not is_whole and self.has_unreadable_file:
            raise UnreadError("it extends a dashboard that may be in a file that could not be read")
        uses = [] if is_whole else [Rows.unknown(MISSING).use]
        for asked in (asked for part in parts for asked in asked_by(part)):
            names = [self.project.with_constants(asked.model)] if asked.model else homes
            if not self.unreadable_models.isdisjoint(names):
                raise UnreadError("its model could not be read")
            explore_name = self.project.with_constants(asked.explore)
            explores = [self.models[name].explore(explore_name) for name in names if name in self.models]
            for explore in filter(None, explores):
                uses.append(explore.query([*asked.fields, *filter(explore.has, asked.maybe_fields)]))
            if not any(explores):
                uses.append(Rows.unknown(MISSING).use)
        return merged(uses)


def _model_name(file: File) -> str:
    return file.name.rpartition("/")[2][: -len(MODEL_ENDING)]
