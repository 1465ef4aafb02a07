"""Discourse provider. A thread key is a topic id, a project is a category id, and the approval label is a tag."""

import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any
from urllib.parse import quote

from crashlab_api.trackers.client import RequestRejectedError
from crashlab_api.trackers.conversation import (
    UNKNOWN_PERSON,
    Conversation,
    LabelEvent,
    Person,
    Post,
    TrackerUpload,
    WebhookEvent,
    format_opening_text,
    parse_timestamp,
)
from crashlab_api.trackers.marker import find_marker
from crashlab_api.trackers.tracker import PENDING_MODERATION_ID, Tracker

_POST_BATCH_SIZE = 20
_MAX_REVISIONS = 10
_SMALL_ACTION_POST_TYPE, _WHISPER_POST_TYPE = 3, 4
_UPLOAD_LINK = re.compile(
    r"\[([^\[\]|\n]{1,200})\|attachment\]\((upload://([A-Za-z0-9]{1,40}(?:\.\w{1,20})?))\)"
)


class Discourse(Tracker):
    max_comment_length = 32_000
    signature_header = "x-discourse-event-signature"

    def build_auth_headers(self) -> dict[str, str]:
        user = {"Api-Username": self.settings.user} if self.settings.user else {}
        return {"Api-Key": self.settings.token, **user}

    def parse_event(self, payload: Any) -> WebhookEvent | None:
        post, topic = payload.get("post"), payload.get("topic")
        if topic and topic.get("archetype", "regular") == "regular":
            return WebhookEvent(
                str(int(topic["id"])), str(topic["category_id"]), topic["created_by"]["username"]
            )
        if not post or post.get("topic_archetype", "regular") != "regular":
            return None
        key, category, snapshot = str(int(post["topic_id"])), str(post.get("category_id", "")), None
        if post["post_number"] == 1 and post.get("version", 1) == 1 and not post.get("deleted_at"):
            snapshot = self._parse_conversation(
                key, {"title": post["topic_title"], "category_id": category}, [post]
            )
        return WebhookEvent(key, category, post["username"], snapshot)

    def list_changed_threads(self, project: str, since: float | None) -> Iterator[str]:
        for page in count():
            listing = self.client.get_json("/latest.json", category=project, order="activity", page=page)[
                "topic_list"
            ]
            for topic in listing["topics"]:
                if not since or parse_timestamp(topic["bumped_at"]) >= since:
                    yield str(topic["id"])
                elif not topic.get("pinned"):
                    return
            if not listing.get("more_topics_url"):
                return

    def fetch_conversation(self, key: str, include_history: bool = True) -> Conversation:
        topic, posts = self._fetch_topic(key)
        if topic.get("archetype", "regular") != "regular" or not posts or posts[0]["post_number"] != 1:
            raise RequestRejectedError("the topic is a private message, or its first post was deleted", 404)
        conversation = self._parse_conversation(key, topic, posts)
        if not include_history:
            return conversation
        edited_posts = [
            post for post in posts if post.get("version", 1) > 1 and not find_marker(post.get("raw") or "")
        ]
        revisions = {str(post["id"]): self._fetch_revisions(post) for post in edited_posts}
        opening_post, *replies = (
            replace(post, editors=tuple(editor for editor, _ in revisions.get(post.id, ())))
            for post in conversation.posts
        )
        conversation = replace(conversation, opening_post=opening_post, replies=tuple(replies))
        return self._add_label_event(conversation, revisions.get(opening_post.id, []))

    def fetch_replies(self, key: str) -> list[Post]:
        return [_parse_post(post) for post in self._fetch_topic(key)[1] if post["post_number"] > 1]

    def has_maintainer_rights(self, key: str, person: Person) -> bool:
        if person.is_flagged_maintainer:
            return True
        user = self.client.get_json(f"/u/{quote(person.name, safe='')}.json")["user"]
        groups = {group["name"].lower() for group in user.get("groups") or ()}
        is_in_maintainer_group = not groups.isdisjoint(map(str.lower, self.settings.maintainer_groups))
        return bool(user.get("admin") or user.get("moderator") or is_in_maintainer_group)

    def check_public_visibility(self, key: str) -> bool:
        topic = self.client.request_json("GET", f"/t/{key}.json", is_anonymous=True)
        # An unlisted topic is readable by anyone who has its URL, so that URL must not be cited.
        return topic.get("archetype") == "regular" and topic.get("visible") is True

    def create_comment(self, key: str, body: Any) -> str:
        response = self.client.request_json("POST", "/posts.json", {"topic_id": int(key), "raw": body})
        return PENDING_MODERATION_ID if response.get("action") == "enqueued" else str(response["id"])

    def update_comment(self, key: str, comment_id: str, body: Any) -> None:
        self.client.request_json("PUT", f"/posts/{comment_id}.json", {"post": {"raw": body}})

    def _fetch_topic(self, key: str) -> tuple[Any, list[Any]]:
        topic = self.client.get_json(f"/t/{key}.json", include_raw="true")
        posts = {post["id"]: post for post in topic["post_stream"]["posts"]}
        remaining_ids = [
            post_id for post_id in topic["post_stream"].get("stream", ()) if post_id not in posts
        ]
        for start in range(0, len(remaining_ids), _POST_BATCH_SIZE):
            query = {"post_ids[]": remaining_ids[start : start + _POST_BATCH_SIZE], "include_raw": "true"}
            page = self.client.get_json(f"/t/{key}/posts.json", **query)
            posts |= {post["id"]: post for post in page["post_stream"]["posts"]}
        visible_posts = (
            post
            for post in posts.values()
            if post.get("post_type") != _SMALL_ACTION_POST_TYPE and not post.get("deleted_at")
        )
        return topic, sorted(visible_posts, key=lambda post: post["post_number"])

    def _has_tag(self, tags: Any) -> bool:
        names = (tag["name"] if isinstance(tag, dict) else tag for tag in tags or ())
        return self.settings.label.lower() in map(str.lower, names)

    def _parse_conversation(self, key: str, topic: Any, posts: list[Any]) -> Conversation:
        opening_post, *replies = map(_parse_post, posts)
        return Conversation(
            project=str(topic["category_id"]),
            url=f"{self.settings.web_url or self.site_url}/t/{key}",
            title=topic["title"],
            is_closed=bool(topic.get("closed") or topic.get("archived")),
            opening_post=replace(
                opening_post, text=format_opening_text(topic["title"], opening_post.text), is_internal=False
            ),
            replies=tuple(replies),
            is_restricted=topic.get("visible") is not True,
            has_approval_label=self._has_tag(topic.get("tags")),
        )

    def _fetch_revisions(self, post: Any) -> list[tuple[Person, Any]]:
        """Return (editor, revision) pairs, newest first. An incomplete history ends with `UNKNOWN_PERSON`."""
        revisions: list[tuple[Person, Any]] = []
        revision_number = "latest"
        try:
            while revision_number and len(revisions) < _MAX_REVISIONS:
                revision = self.client.get_json(f"/posts/{post['id']}/revisions/{revision_number}.json")
                revisions.append((Person(revision["display_username"]), revision))
                revision_number = revision.get("previous_revision")
        except RequestRejectedError:
            revision_number = "unreadable"
        return [*revisions, (UNKNOWN_PERSON, {})] if revision_number else revisions

    def _add_label_event(
        self, conversation: Conversation, revisions: list[tuple[Person, Any]]
    ) -> Conversation:
        for index, (editor, revision) in enumerate(revisions if conversation.has_approval_label else []):
            tags = revision.get("tags_changes") or {}
            if self._has_tag(tags.get("current")) and not self._has_tag(tags.get("previous")):
                tagged_at, opening_post = parse_timestamp(revision["created_at"]), conversation.opening_post
                # Tagging counts as an edit of the first post. If it is the latest edit, the tag applies to the
                # current text.
                if index == 0:
                    opening_post = replace(opening_post, changed_at=math.nextafter(tagged_at, 0))
                return replace(
                    conversation, opening_post=opening_post, label_event=LabelEvent(editor, tagged_at)
                )
        return conversation


def _parse_post(post: Any) -> Post:
    text = post.get("raw") or ""
    # Uploads are downloaded without the API key. Otherwise any user could make crashlab read a private upload by
    # linking to it.
    uploads = (
        TrackerUpload(name, f"/uploads/short-url/{short_name}", reference, needs_token=False)
        for name, reference, short_name in _UPLOAD_LINK.findall(text)
    )
    return Post(
        str(post["id"]),
        Person(
            post["username"], is_flagged_maintainer=bool(post.get("staff") or post.get("group_moderator"))
        ),
        text,
        parse_timestamp(post["created_at"]),
        parse_timestamp(post["updated_at"]),
        uploads=tuple(uploads),
        is_internal=post.get("post_type") == _WHISPER_POST_TYPE or bool(post.get("hidden")),
    )
