"""Fake of Discourse's webhooks and API."""

from tests.api.trackers.fakes.http import FakeResponse, route
from tests.api.trackers.fakes.tracker import (
    BOT,
    MAINTAINER,
    TOKEN,
    FakeTracker,
    compute_hex_signature,
    format_timestamp,
)

EVENTS = {"opened": "post_created", "replied": "post_created", "labelled": "topic_edited"}
CATEGORY_ID, POSTS_PER_PAGE, TOPICS_PER_PAGE = 5, 20, 30
REGULAR_POST_TYPE, WHISPER_POST_TYPE = 1, 4


def format_date(seconds):
    return format_timestamp(seconds, "%Y-%m-%dT%H:%M:%S.000Z")


def list_revisions(issue, post):
    """Return the edits of `post` in order. Tagging a topic counts as an edit of its first post."""
    tagging = [issue.label_change] if issue.label_change and post is issue.opening_post else []
    return sorted([*post.edits, *tagging], key=lambda change: change.timestamp)


class FakeDiscourse(FakeTracker):
    kind, project = "discourse", str(CATEGORY_ID)

    def __init__(self):
        super().__init__()
        # If this is a list, new posts are appended to it for moderation instead of being published.
        self.review_queue = None

    def get_settings(self):
        return {**super().get_settings(), "user": BOT}

    def get_issue_url(self, issue):
        return f"{self.url}/t/{issue.number}"

    def is_authenticated(self, request):
        return (request.headers["Api-Key"], request.headers["Api-Username"]) == (TOKEN, BOT)

    def build_webhook_headers(self, event, body, secret):
        name = EVENTS.get(event, "post_edited")
        return {
            "X-Discourse-Event": name,
            "X-Discourse-Event-Type": name.partition("_")[0],
            "X-Discourse-Event-Id": str(next(self._ids)),
            "X-Discourse-Event-Signature": compute_hex_signature(body, secret),
        }

    def build_webhook_payload(self, event, issue, actor, post):
        if event == "labelled":
            return {
                "topic": {
                    **self._serialize_topic(issue),
                    "created_by": {"username": issue.opening_post.author},
                }
            }
        topic = {"topic_title": issue.title, "topic_archetype": "regular", "category_id": CATEGORY_ID}
        return {"post": {**self._serialize_post(issue, post), **topic}}

    def store_upload(self, issue, post, number, name, content):
        short_name = f"u{number}.{name.rpartition('.')[2]}"
        stored_url = self.serve_file(f"/uploads/default/original/1X/{number}", content)
        self.serve_file(
            f"/uploads/short-url/{short_name}", FakeResponse(302, headers={"Location": stored_url})
        )
        return f"[{name}|attachment](upload://{short_name}) ({len(content)} Bytes)"

    @route("GET", r"/latest\.json")
    def list_latest_topics(self, request):
        issues = sorted(self.issues.values(), key=lambda issue: -issue.updated_at)
        remaining_issues = issues[int(request.get_parameter("page", 0)) * TOPICS_PER_PAGE :]
        pagination = {"more_topics_url": "/latest?page=next"} if remaining_issues[TOPICS_PER_PAGE:] else {}
        return {
            "topic_list": {
                "topics": [*map(self._serialize_topic, remaining_issues[:TOPICS_PER_PAGE])],
                **pagination,
            }
        }

    @route("GET", r"/t/(\d+)\.json")
    def get_topic(self, request, number):
        issue = self.find_issue(request, number)
        posts = self._serialize_posts(request, issue)
        stream = {"posts": posts[:POSTS_PER_PAGE], "stream": [post["id"] for post in posts]}
        return {**self._serialize_topic(issue), "post_stream": stream}

    @route("GET", r"/t/(\d+)/posts\.json")
    def get_topic_posts(self, request, number):
        posts = self._serialize_posts(request, self.find_issue(request, number))
        return {
            "post_stream": {
                "posts": [post for post in posts if str(post["id"]) in request.query["post_ids[]"]]
            }
        }

    @route("GET", r"/posts/(\d+)/revisions/(\w+)\.json")
    def get_revision(self, request, post_id, number):
        pairs = (
            (issue, post) for issue in self.issues.values() for post in (issue.opening_post, *issue.replies)
        )
        issue, post = next((issue, post) for issue, post in pairs if post.id == int(post_id))
        changes = list_revisions(issue, post)
        number = len(changes) + 1 if number == "latest" else int(number)
        change = changes[number - 2]
        return {
            "created_at": format_date(change.timestamp),
            "username": change.actor,
            "display_username": change.actor,
            "current_revision": number,
            "previous_revision": number - 1 if number > 2 else None,
            **(
                {"tags_changes": {"previous": [], "current": ["crashlab"]}}
                if change is issue.label_change
                else {}
            ),
        }

    @route("GET", r"/u/([^/]+)\.json")
    def get_user(self, request, name):
        groups = [{"name": "trust_level_0"}]
        return {"user": {"username": name, "admin": False, "moderator": name == MAINTAINER, "groups": groups}}

    @route("POST", r"/posts\.json")
    def create_post(self, request):
        issue, text = self.find_issue(request, request.json["topic_id"]), request.json["raw"]
        if not 20 <= len(text) <= 32_000:
            return FakeResponse(422, {"errors": ["Body is too short or too long"]})
        if self.review_queue is not None:
            self.review_queue.append(text)
            return {"action": "enqueued", "success": True, "pending_count": len(self.review_queue)}
        return self.add_comment(request, issue.number, text, lambda post: self._serialize_post(issue, post))

    @route("PUT", r"/posts/(\d+)\.json")
    def update_post(self, request, post_id):
        text = request.json["post"]["raw"]
        return self.change_comment(
            request, post_id, text, lambda post: {"post": {"id": post.id, "raw": text}}
        )

    def _serialize_topic(self, issue):
        return {
            "id": issue.number,
            "title": issue.title,
            "category_id": CATEGORY_ID,
            "archetype": "regular",
            "visible": not issue.is_private,
            "closed": issue.is_closed,
            "archived": False,
            "pinned": False,
            "bumped_at": format_date(issue.updated_at),
            "tags": ["crashlab"] if issue.label_change else [],
        }

    def _serialize_posts(self, request, issue):
        posts = [self._serialize_post(issue, post) for post in (issue.opening_post, *issue.replies)]
        return posts if request.get_parameter("include_raw") else [{**post, "raw": None} for post in posts]

    def _serialize_post(self, issue, post):
        changes = list_revisions(issue, post)
        return {
            "id": post.id,
            "topic_id": issue.number,
            "username": post.author,
            "raw": post.text,
            "staff": post.author == MAINTAINER,
            "hidden": False,
            "deleted_at": None,
            "created_at": format_date(post.timestamp),
            "updated_at": format_date(changes[-1].timestamp if changes else post.timestamp),
            "post_number": [issue.opening_post, *issue.replies].index(post) + 1,
            "post_type": WHISPER_POST_TYPE if post.is_internal else REGULAR_POST_TYPE,
            "version": len(changes) + 1,
        }
