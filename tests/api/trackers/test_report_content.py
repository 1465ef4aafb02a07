from crashlab_api.trackers.report_content import ReportContent

CODE = "PyTorch version: 2.5.1\n\n```python\nimport torch\nprint(torch.linalg.cholesky(matrix))\n```\n"
REPORT = f"{CODE}\n```\nSegmentation fault (core dumped)\n```\n"


def test_incomplete_code_can_run_only_with_crash():
    assert [ReportContent(text, {}).can_run for text in (REPORT, CODE)] == [True, False]


def test_digest_of_incomplete_report_changes_only_with_its_code_and_facts():
    texts = (
        REPORT,
        f"{REPORT}\nThanks, any news?",
        f"{REPORT}\n`matrix` has shape (3, 4).",
        REPORT.replace("cholesky", "inv"),
    )
    first_digest, *other_digests = (ReportContent(text, {}).digest for text in texts)
    assert [digest == first_digest for digest in other_digests] == [True, False, False]
