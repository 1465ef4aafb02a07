"""Maps the `kind` setting of a tracker to its provider class."""

from crashlab.settings.trackers import TrackerSettings
from crashlab_api.trackers.providers.discourse import Discourse
from crashlab_api.trackers.providers.github import GitHub
from crashlab_api.trackers.providers.gitlab import GitLab
from crashlab_api.trackers.providers.jira import Jira
from crashlab_api.trackers.tracker import Tracker


def create_tracker(name: str, settings: TrackerSettings) -> Tracker:
    providers: dict[str, type[Tracker]] = {
        "github": GitHub,
        "gitlab": GitLab,
        "jira": Jira,
        "discourse": Discourse,
    }
    return providers[settings.kind](name, settings)
