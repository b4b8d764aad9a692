"""An `Akasha` whose events and observations a test can read."""

from contextlib import contextmanager

from akasha_hookspecs import hookimpl, specs
from akasha_session import Akasha


class Events(list):
    """A plugin that keeps every event of a session."""

    def __init__(self):
        for name, spec in vars(specs).items():
            is_heard = name.startswith("akasha_") and not name.endswith(("_tick", "_state"))
            if is_heard and "event" in spec.__annotations__:
                setattr(self, name, hookimpl(lambda event: self.append(event)))


class Watched(Akasha):
    def __init__(self, data_dir, plugins=(), **settings):
        self.events, self.observations = Events(), []
        super().__init__(data_dir, plugins=[self.events, *plugins], **{"index_mode": "inline", **settings})
        self.signals.subscribe(self.observations.append)

    def heard(self, kind, field):
        return [getattr(event, field) for event in self.events if isinstance(event, kind)]

    def observed(self, kind):
        return [observation for observation in self.observations if observation["kind"] == kind]

    def is_sound(self):
        """Tell whether nothing failed behind a guard, and the record passes `check`."""
        self.catch_up(60)
        assert [failure["message"] for failure in self.observed("plugin-error")] == []
        report = self.memory.check()
        assert report.ok, report
        return True


@contextmanager
def watching(data_dir, **settings):
    """Give a `Watched`, and check afterwards that nothing failed behind a guard."""
    with Watched(data_dir, **settings) as akasha:
        yield akasha
    assert [failure["message"] for failure in akasha.observed("plugin-error")] == []
