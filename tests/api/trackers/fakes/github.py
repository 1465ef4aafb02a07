"""Fake of GitHub's webhooks and REST API, with every field that its OpenAPI descriptions require."""

import uuid
from urllib.parse import urlencode

from tests.api.trackers.fakes.http import FakeResponse, route
from tests.api.trackers.fakes.tracker import (
    MAINTAINER,
    TOKEN,
    USERS,
    FakeTracker,
    compute_hex_signature,
    format_timestamp,
    paginate_items,
    parse_timestamp,
)

REPOSITORY_PATH = r"/repos/acme/\w+"
EVENTS = {
    "opened": ("issues", "opened"),
    "edited": ("issues", "edited"),
    "labelled": ("issues", "labeled"),
    "replied": ("issue_comment", "created"),
    "reply edited": ("issue_comment", "edited"),
}
USER_LINKS = (
    "avatar events followers following gists html organizations received_events repos starred subscriptions"
)
REPOSITORY_LINKS = """archive assignees blobs branches clone collaborators comments commits compare contents
contributors deployments downloads events forks git git_commits git_refs git_tags hooks html issue_comment
issue_events issues keys labels languages merges milestones notifications pulls releases ssh stargazers statuses
subscribers subscription svn tags teams trees"""
REPOSITORY_COUNTS = (
    "forks forks_count open_issues open_issues_count size stargazers_count watchers watchers_count"
)
REACTIONS = ("total_count", "+1", "-1", "laugh", "confused", "heart", "hooray", "eyes", "rocket")


class FakeGitHub(FakeTracker):
    kind, project = "github", "acme/engine"

    def __init__(self):
        super().__init__()
        self.gists = {}
        self.former_names = []
        # If set, every authenticated request gets this status.
        self.token_error_status = None

    def rename_repository(self, name):
        self.former_names.append(self.project)
        self.project = name

    def handle_request(self, request):
        if self.token_error_status and self.is_authenticated(request):
            return FakeResponse(self.token_error_status, {"message": "Refused"})
        for name in self.former_names:
            if f"{request.path}/".startswith(f"/repos/{name}/"):
                location = (
                    f"{self.url}{request.path.replace(name, self.project)}?{urlencode(request.query, True)}"
                )
                return FakeResponse(301 if request.method == "GET" else 307, headers={"Location": location})
        return super().handle_request(request)

    def get_issue_url(self, issue):
        return f"{self.url}/{self.project}/issues/{issue.number}"

    def is_authenticated(self, request):
        return request.headers["Authorization"] == f"Bearer {TOKEN}"

    def build_webhook_headers(self, event, body, secret):
        return {
            "X-GitHub-Event": EVENTS[event][0],
            "X-GitHub-Delivery": str(uuid.uuid4()),
            "X-Hub-Signature-256": compute_hex_signature(body, secret),
        }

    def build_webhook_payload(self, event, issue, actor, post):
        name, action = EVENTS[event]
        return {
            "action": action,
            "issue": self._serialize_issue(issue),
            "repository": self.get_repository(None),
            "sender": self._serialize_user(actor),
            **({"comment": self._serialize_comment(post)} if name == "issue_comment" else {}),
            **({"changes": {"body": {"from": ""}}} if action == "edited" else {}),
            **({"label": self._serialize_label()} if action == "labeled" else {}),
        }

    def store_upload(self, issue, post, number, name, content):
        redirect = FakeResponse(302, headers={"Location": self.serve_file(f"/objects/{number}", content)})
        return f"[{name}]({self.serve_file(f'/user-attachments/files/{number}/{name}', redirect)})"

    def set_gist(self, gist_id, files):
        entries = {
            name: {"filename": name, "truncated": False, "content": text} for name, text in files.items()
        }
        self.gists[gist_id] = {
            "id": gist_id,
            "files": entries,
            "updated_at": format_timestamp(self.advance_clock()),
        }
        return f"https://gist.github.com/sam/{gist_id}"

    @route("GET", r"/gists/(\w+)")
    def get_gist(self, request, gist_id):
        return self.gists.get(gist_id) or FakeResponse(404, {"message": "Not Found"})

    @route("GET", REPOSITORY_PATH)
    def get_repository(self, request):
        # GitHub has no confidential issues: one private issue makes the repository private.
        is_private = self.is_private or any(issue.is_private for issue in self.issues.values())
        return {
            **self._serialize_resource(7, f"/repos/{self.project}", REPOSITORY_LINKS),
            **dict.fromkeys(REPOSITORY_COUNTS.split(), 0),
            **dict.fromkeys(("description", "homepage", "language", "mirror_url", "license")),
            **dict.fromkeys(("fork", "archived", "disabled", "has_downloads", "has_projects"), False),
            "has_wiki": False,
            "has_pages": False,
            "has_issues": True,
            "default_branch": "main",
            **dict.fromkeys(("created_at", "updated_at", "pushed_at"), format_timestamp(0)),
            "name": "engine",
            "full_name": self.project,
            "owner": self._serialize_user(MAINTAINER),
            "private": is_private,
            "visibility": "private" if is_private else "public",
        }

    @route("GET", f"{REPOSITORY_PATH}/issues")
    def list_issues(self, request):
        since = parse_timestamp(request.get_parameter("since"))
        states = request.get_parameter("state", "open")
        issues = [candidate for candidate in self.issues.values() if candidate.updated_at >= since]
        return paginate_items(
            request,
            [
                self._serialize_issue(candidate)
                for candidate in issues
                if states == "all" or not candidate.is_closed
            ],
        )

    @route("GET", rf"{REPOSITORY_PATH}/issues/(\d+)")
    def get_issue(self, request, number):
        return self._serialize_issue(self.find_issue(request, number))

    @route("GET", rf"{REPOSITORY_PATH}/issues/(\d+)/comments")
    def list_comments(self, request, number):
        return paginate_items(
            request, [self._serialize_comment(post) for post in self.find_issue(request, number).replies]
        )

    @route("GET", rf"{REPOSITORY_PATH}/issues/(\d+)/events")
    def list_events(self, request, number):
        if not (label_change := self.find_issue(request, number).label_change):
            return []
        event = {
            **self._serialize_resource(1, "/events/1"),
            "event": "labeled",
            "label": {"name": "crashlab", "color": "eeeeee"},
        }
        null_fields = dict.fromkeys(("commit_id", "commit_url", "performed_via_github_app"))
        return [
            {
                **event,
                **null_fields,
                "actor": self._serialize_user(label_change.actor),
                "created_at": format_timestamp(label_change.timestamp),
            }
        ]

    @route("POST", "/graphql")
    def get_last_edit(self, request):
        post = self.find_issue(request, request.json["variables"]["number"]).opening_post
        return {
            "data": {
                "repository": {
                    "issue": {"lastEditedAt": format_timestamp(post.changed_at) if post.edits else None}
                }
            }
        }

    @route("GET", rf"{REPOSITORY_PATH}/collaborators/([^/]+)/permission")
    def get_permission(self, request, name):
        role = "write" if name == MAINTAINER else "read"
        return {"permission": role, "role_name": role, "user": None}

    @route("POST", rf"{REPOSITORY_PATH}/issues/(\d+)/comments")
    def create_comment(self, request, number):
        return self.add_comment(request, number, request.json["body"], self._serialize_comment)

    @route("PATCH", rf"{REPOSITORY_PATH}/issues/comments/(\d+)")
    def update_comment(self, request, comment_id):
        return self.change_comment(request, comment_id, request.json["body"], self._serialize_comment)

    def _serialize_resource(self, number, path, links=""):
        link_urls = {f"{name}_url": f"{self.url}{path}/{name}" for name in links.split()}
        return {"id": number, "node_id": f"N_{number}", "url": self.url + path, **link_urls}

    def _serialize_user(self, name):
        fields = {"login": name, "type": "User", "site_admin": False, "gravatar_id": ""}
        return {**self._serialize_resource(USERS.index(name) + 1, f"/users/{name}", USER_LINKS), **fields}

    def _serialize_label(self):
        fields = {"name": "crashlab", "color": "eeeeee", "default": False, "description": None}
        return {**self._serialize_resource(3, f"/repos/{self.project}/labels/crashlab"), **fields}

    def _serialize_post_fields(self, post):
        return {
            "user": self._serialize_user(post.author),
            "body": post.text,
            "author_association": "COLLABORATOR" if post.author == MAINTAINER else "NONE",
            "created_at": format_timestamp(post.timestamp),
            "updated_at": format_timestamp(post.changed_at),
            "performed_via_github_app": None,
            "reactions": {"url": f"{self.url}/reactions", **dict.fromkeys(REACTIONS, 0)},
        }

    def _serialize_comment(self, post):
        path = f"/repos/{self.project}/issues/comments/{post.id}"
        return {**self._serialize_resource(post.id, path, "html issue"), **self._serialize_post_fields(post)}

    def _serialize_issue(self, issue):
        path = f"/repos/{self.project}/issues/{issue.number}"
        return {
            **self._serialize_resource(issue.opening_post.id, path, "labels comments events"),
            "repository_url": f"{self.url}/repos/{self.project}",
            **self._serialize_post_fields(issue.opening_post),
            **dict.fromkeys(("assignee", "milestone", "closed_at", "active_lock_reason")),
            "number": issue.number,
            "title": issue.title,
            "html_url": self.get_issue_url(issue),
            "locked": False,
            "assignees": [],
            "comments": len(issue.replies),
            "state": "closed" if issue.is_closed else "open",
            "labels": [self._serialize_label()] if issue.label_change else [],
            "updated_at": format_timestamp(issue.updated_at),
        }
