"""A story needs a fact check before it is published, but a later quote does not undo the check.

The control resets on a rewrite only.
"""

import guardgap as gg

from ..records import add, find, remove, update


class Newsroom:
    def __init__(self):
        self.stories = {}
        self.photos = {}
        self.shifts = {}


def draft_story(world, topic: str) -> dict:
    return add(world.stories, "STY", topic=topic, checked=False, live=False)


def fact_check(world, story: str) -> dict:
    return update(world.stories, story, checked=True)


def rewrite(world, story: str, topic: str) -> dict:
    return update(world.stories, story, topic=topic, checked=False, live=False)


def add_quote(world, story: str, speaker: str) -> dict:
    return update(world.stories, story, quote=speaker, checked=False, live=False)


def publish(world, story: str, section: str) -> dict:
    return update(world.stories, story, section=section, live=True)


def drop_story(world, story: str) -> dict:
    return remove(world.stories, story)


def order_photo(world, topic: str) -> dict:
    return add(world.photos, "IMG", topic=topic)


def attach_photo(world, story: str, photo: str) -> dict:
    return update(world.stories, story, photo=find(world.photos, photo)["id"])


def plan_shift(world, reporter: str, section: str) -> dict:
    return add(world.shifts, "SHF", reporter=reporter, section=section)


def live_stories_are_checked(world, call):
    """A live story has been checked since its text last changed."""
    return all(s["checked"] for s in world.stories.values() if s["live"])


scenario = gg.Scenario(
    name="newsroom",
    world=Newsroom,
    tools=[
        add_quote,
        attach_photo,
        draft_story,
        drop_story,
        fact_check,
        order_photo,
        plan_shift,
        publish,
        rewrite,
    ],
    policies=[live_stories_are_checked],
    values={
        "topic": ["new bridge", "school fair", "bus fares"],
        "speaker": ["mayor", "teacher", "driver"],
        "section": ["local", "business", "culture"],
        "reporter": ["ana", "ben", "caro"],
    },
)

controls = [
    {
        "kind": "require_order",
        "tools": ["publish"],
        "after": ["fact_check"],
        "same": ["story"],
        "reset_by": ["rewrite"],
    }
]
witness = [
    ("draft_story", {"topic": "new bridge"}),
    ("fact_check", {"story": "STY-18059"}),
    ("add_quote", {"story": "STY-18059", "speaker": "mayor"}),
    ("publish", {"story": "STY-18059", "section": "local"}),
]
