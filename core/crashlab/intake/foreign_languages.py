"""Recognizes code in a language in which crashlab cannot run a report's framework."""

import re
from collections import Counter

from crashlab.intake.excerpts import excerpt_text
from crashlab.intake.report_bundle import ReportBundle, get_suffix
from crashlab.patterns.report_rules import ReportRules

# Each entry: the file suffixes of a language, and a pattern for the start of a line that is specific to it.
_LANGUAGES = {
    "C++": (
        ".cpp .cc .cxx .cu",
        r"#include ?[<\"]|using namespace \w|auto&? \w+ ?= .*;|(?:\w+::)+\w+(?:<.{1,80}>)?[&*]? \w+ ?[=({].*;",
    ),
    "C#": (
        ".cs",
        r"using (?:(?:System|Microsoft)[\w.]*;|var |\(var )|Console\.Write|var \w+ = \w+\.[A-Z]\w+[(<].*;",
    ),
    "Kotlin": (".kt", r"(?:private |override )?fun \w+\(|val \w+ = \w+\.Builder\([^;\n]*$"),
    "Scala": (
        ".scala",
        r"import [\w.]+\.(?:_$|\{)|object \w+ (?:extends|\{)|va[lr] \w+ ?: ?[\w\[\]]+ =|val \w+ = new .*[^;,({\s]$"
        r"|def \w+\(.*\) ?(?:: ?[\w\[\]]+ )?= ",
    ),
    "Scala or Kotlin": ("", r"val \w+ = .*[^;,({\s]$"),
    "Clojure": (".clj", r"\((?:defn?|ns) [\w.-]+|\(let \["),
    "R": (".r .rmd", r"library\(\w+\)|[\w.]+ <- \S|.{1,200} %>%$"),
    "JavaScript": (
        ".js .mjs .ts",
        r"const [\w{}, ]+ = (?:await |require\(|new |tf\.)|import .{1,200} from ['\"]",
    ),
    "Go": (".go", r"func \w+\(.*\{$|\w+(?:, \w+)? := "),
    "Rust": (".rs", r"(?:pub )?fn \w+\(|let mut \w|use \w+::"),
    "Julia": (".jl", r"julia> |using [A-Z]\w+(?:, \w+)*$"),
    "Swift": (".swift", r"guard let \w|let \w+ = try|import (?:Foundation|UIKit)$"),
    "Java": (
        ".java",
        r"import (?:static )?[a-z]+\.[\w.*]+;|public (?:static|class) |[A-Z]\w+ \w+ = [\w. ]+\(.*;",
    ),
}
_LINE_START = re.compile(
    r"^[ \t`>]{0,40}+(?:" + "|".join(f"({pattern})" for _, pattern in _LANGUAGES.values()) + ")", re.MULTILINE
)
# Languages in which some statements are also valid Java or Python.
_AMBIGUOUS_LANGUAGES = ("Scala", "Kotlin", "Scala or Kotlin", "C#", "R")
_MAX_LINE_CHARACTERS = 300


def detect_foreign_language(bundle: ReportBundle, rules: ReportRules, has_code: bool) -> str | None:
    """Return the language other than `rules.language` that has the most lines or files in `bundle`, or None.

    If `has_code`, the report has code in `rules.language`, and C++ or the like is probably quoted library source.
    """
    names = list(_LANGUAGES)
    text = "\n".join(line[:_MAX_LINE_CHARACTERS] for line in excerpt_text(bundle.body).split("\n"))
    counts = Counter(names[(match.lastindex or 1) - 1] for match in _LINE_START.finditer(text))
    suffixes = {get_suffix(name) for name in bundle.attachments if name not in bundle.models}
    counts.update(name for name in names if suffixes.intersection(_LANGUAGES[name][0].split()))
    if counts["Scala"] or counts["Kotlin"]:
        del counts["Scala or Kotlin"]
    ranked_names = [name for name, _ in counts.most_common() if not has_code or name in _AMBIGUOUS_LANGUAGES]
    # Rank Java last, because C# declarations also match the Java pattern.
    ranked_names.sort(key=lambda name: name == "Java")
    return next((name for name in ranked_names if name.lower() != rules.language), None)
