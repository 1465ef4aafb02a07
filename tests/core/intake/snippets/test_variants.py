import pytest

from crashlab.intake.report_parser import read_report

CRASH = "```\nSegmentation fault (core dumped)\n```\n"
CODE = "import torch\nsize = 4\nx = torch.ones(size, 2)\nx.topk(1, dim=0)"


def format_code_block(code):
    return f"\n```\n{code}\n```\n"


def extract_lines(text):
    report = read_report(text)
    assert report.case, report.missing
    (script,) = report.case["files"].values()
    return [line for line in script.split("\n") if line]


@pytest.mark.parametrize(
    ("description", "old", "new"),
    [
        (
            f"Now change{format_code_block('size = 4')}into{format_code_block('size = 0')}and the result is\n{CRASH}",
            "4",
            "0",
        ),
        (
            f"But instead of{format_code_block('x.topk(1, dim=0)')}I use{format_code_block('x.topk(9)')}{CRASH}",
            "1, dim=0",
            "9",
        ),
        ("If I change `size = 4` to `size = 0`, it segfaults.", "4", "0"),
        ("Replace `topk` with `kthvalue` and it crashes.", "topk", "kthvalue"),
        ("It segfaults with `zeros` instead of `ones`.", "ones", "zeros"),
        (f"But with `dim=-7` I get:\n{CRASH}", "dim=0", "dim=-7"),
        ("With `size = (1 << 40)` the process is killed.", "4", "(1 << 40)"),
        ("Swap the `4` for a `0` and Python dies.", "4", "0"),
        ("If you replace line 2 with `size = 0`, it crashes.", "4", "0"),
        ("Add `dtype=bool` to the ones call and it segfaults.", "size, 2", "size, 2, dtype=bool"),
        ("Adding `torch.seed()` at the top makes it crash.", "torch\n", "torch\ntorch.seed()\n"),
        ("When I set size to 0, it crashes.", "4", "0"),
        ("Changing size from 4 to 0 makes it crash.", "4", "0"),
        ("If I remove `dim=0`, it crashes.", ", dim=0", ""),
        (f"But with this line it crashes:{format_code_block('x = torch.ones(0, 2)')}", "ones(size", "ones(0"),
        (f"This patch makes it crash:{format_code_block('-size = 4\n+size = 0')}", "4", "0"),
    ],
)
def test_described_edit_is_applied_to_working_code(description, old, new):
    text = f"This works:{format_code_block(CODE)}{description}"
    assert extract_lines(text) == CODE.replace(old, new).split("\n")
    assert [inference.field for inference in read_report(text).inferred] == ["script"]


@pytest.mark.parametrize(
    "remark",
    [
        "If I change `size = 4` to `size = 8` it works.",
        "It also crashes if I change `size = 4` to `size = 8`.",
        "It segfaults. Using `zeros` instead of `ones` gives an exception.",
        f"{CRASH}If I change `size = 4` to `size = 8`, I get an error.",
        f"{CRASH}The workaround is to change{format_code_block('size = 4')}to{format_code_block('size = 8')}",
        f"{CRASH}This works:{format_code_block('x.topk(1, dim=1)')}",
        "Please try to replace `ones` with `zeros`.",
    ],
)
def test_edit_that_does_not_cause_the_failure_is_ignored(remark):
    assert extract_lines(f"My code:{format_code_block(CODE)}{remark}") == CODE.split("\n")


@pytest.mark.parametrize(
    "template",
    [
        "This runs fine:WORKINGbut this does not work:FAILING",
        "WORKINGworks fine, while this crashes:FAILING",
        "This crashes:FAILINGAs a workaround I use:WORKING",
        "### Working version WORKING### Failing version FAILING",
        "FAILINGTry this instead:WORKING",
        "FAILINGI don't get any error with the following:WORKING",
    ],
)
def test_working_variant_is_not_the_case(template):
    failing_code = CODE.replace("4", "0")
    text = template.replace("WORKING", format_code_block(CODE)).replace(
        "FAILING", format_code_block(failing_code)
    )
    assert extract_lines(text) == failing_code.split("\n")


def test_ambiguous_edit_runs_after_the_posted_code():
    lines = extract_lines(f"My code:{format_code_block(CODE)}It crashes when size is 8.")
    assert lines == [*CODE.split("\n"), *CODE.replace("4", "8").split("\n")]


def test_edit_in_comment_is_applied():
    assert "size = 0  # set to 0 to crash" in extract_lines(
        format_code_block(CODE.replace("4", "4  # set to 0 to crash"))
    )


def test_working_code_provides_definitions_to_failing_code():
    text = f"This works:{format_code_block(CODE)}But this crashes:{format_code_block('x.topk(9, dim=0)')}"
    assert extract_lines(text) == [*CODE.split("\n"), "x.topk(9, dim=0)"]


def test_workaround_does_not_replace_incomplete_code():
    report = read_report(
        f"It dies:{format_code_block('torch.topk(mine, 1)')}{CRASH}This works:{format_code_block(CODE)}"
    )
    assert (report.case, report.unbound) == (None, ["mine"])


def test_working_code_without_failing_variant_is_not_a_case():
    report = read_report(f"This works:{format_code_block(CODE)}But with my real data it segfaults.")
    assert report.case is None
    assert report.missing[0].startswith("The code that fails")


@pytest.mark.parametrize(
    "lead",
    [
        "This works on torch 2.4 and crashes on 2.5:",
        "This works on the GPU:",
        "The forward pass is fine. The last line is not.",
        "A minimal working example:",
        "This does not work:",
        "I expect that this works:",
    ],
)
def test_code_that_works_only_elsewhere_is_the_case(lead):
    assert extract_lines(lead + format_code_block(CODE)) == CODE.split("\n")


def test_edit_is_applied_to_java():
    code = "int rows = 4;\nNd4j.rand(rows, 2).sum(0);"
    lines = extract_lines(f"This is fine:{format_code_block(code)}but with `rows = 0` the JVM crashes.")
    assert lines == code.replace("rows = 4", "rows = 0").split("\n")


def test_failing_inline_call_continues_the_script():
    lines = extract_lines(
        f"Given{format_code_block(CODE)}calling `x.kthvalue(7)` segfaults, but `x.sum(0)` works."
    )
    assert lines == [*CODE.split("\n"), "x.kthvalue(7)"]
