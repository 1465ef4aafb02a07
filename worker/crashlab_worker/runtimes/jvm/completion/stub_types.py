"""Infers the type of an undefined name from its usage."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crashlab_worker.runtimes.jvm.completion.usage import Usage

_NEVER = "(?!)"
_OBJECT_MEMBERS = frozenset({"toString", "hashCode", "equals", "getClass"})


@dataclass(frozen=True)
class StubType:
    """A type, with patterns for the evidence that a value has it."""

    name: str
    # Matches a whole member name.
    members: str = _NEVER
    # Matches a whole entry of `Usage.contexts`.
    contexts: str = _NEVER
    # Matches any part of the lowercase variable name.
    names: str = _NEVER


# Of types with equal scores, the earlier one takes precedence.
JDK_TYPES = (
    StubType(
        "Logger", members="trace|debug|info|warn|error|is(?:Trace|Debug|Info)Enabled", names="^log(?:ger)?$"
    ),
    StubType(
        "String",
        members="length|split|trim|substring|(?:starts|ends)With|to(?:Lower|Upper)Case|replace(?:All)?|getBytes",
        contexts=r"concatenation|(?:File|Paths\.get|ClassPathResource):\d/\d",
        names=r"(?:name|prefix|suffix|path|text|sentence|word|delimiter|url|location)$",
    ),
    StubType(
        "File",
        members=r"get(?:Absolute|Canonical)?(?:Path|File)|getName|exists|toPath|toURI|listFiles|mkdirs?|delete\w*",
        contexts=r"File(?:Reader|Writer|(?:In|Out)putStream):0/\d",
        names=r"(?:file|dir|directory|folder)$",
    ),
    StubType(
        "int",
        contexts=r"arithmetic|index|Math\.\w+:\d/\d|Random:0/1|nextInt:0/1|Executors\.\w+:0/1",
        names=r"^(?:num|n_|[ijkmn]$)|(?:size|count|length|width|height|channels?|index|idx|seed|epochs|rows|col\w*s)$",
    ),
    StubType("double", names=r"rate$|^lr$|dropout|ratio$|^eps|alpha|momentum|threshold|scale|factor|^l[12]$"),
    StubType("boolean", names=r"^(?:is(?!su)|has(?!h)|use(?!r(?!e[gs]))|should|enable)_?[a-z]{3}"),
    StubType(
        "int[]", members=r"\.length|clone", contexts="indexed", names=r"shape$|dims$|dimensions$|indices$"
    ),
    StubType(
        "double[]",
        members=r"\.length|clone",
        contexts="indexed",
        names=r"(?:values|vector|data|arr|array)$|^[xy]$",
    ),
    StubType(
        "Random",
        members=r"next(?:Int|Long|Double|Float|Gaussian|Boolean)|setSeed",
        names=r"^(?:rng|rnd|rand)",
    ),
    StubType(
        "List<String>", members="size|isEmpty|stream|contains", names=r"(?:names|words|sentences|lines)$"
    ),
    StubType("List<Object>", members="add|addAll|size|isEmpty|clear", names=r"list$|results$"),
    StubType("Map<Object,Object>", members="put|containsKey|size|clear|keySet", names=r"map$|cache$"),
    StubType(
        "ExecutorService",
        members="submit|execute|invokeAll|shutdown(?:Now)?|awaitTermination",
        names="executor|pool$",
    ),
)


def rank_types(name: str, usage: Usage, stub_types: Sequence[StubType]) -> list[str]:
    """Return the types that `name` may have, most likely first.

    A type must have most of the members that the code accesses, so the result may be empty.
    """
    if usage.required_type:
        return [usage.required_type]
    members = set(usage.members) - _OBJECT_MEMBERS
    simple_name = re.sub(r"^.*\.|\(\)$", "", name).lower()
    scores = {}
    for stub_type in stub_types:
        member_count = sum(bool(re.fullmatch(stub_type.members, member)) for member in members)
        matches_name = bool(re.search(stub_type.names, simple_name))
        if members and 2 * member_count + matches_name <= len(members):
            continue
        contexts = {context for context in usage.contexts if re.fullmatch(stub_type.contexts, context)}
        # Any value can be concatenated to a string.
        context_score = sum(1 if context == "concatenation" else 4 for context in contexts)
        # A name that suggests an object is weak evidence against its use as a number.
        matches_name &= "arithmetic" not in usage.contexts or stub_type.name in ("int", "double", "String")
        scores[stub_type.name] = 4 * member_count + context_score + 3 * matches_name
    ranked_types = sorted(
        (type_name for type_name in scores if scores[type_name]), key=lambda key: -scores[key]
    )
    if members:
        return ranked_types
    if (
        ranked_types == ["String"]
        and scores["String"] == 1
        and any(":" in context for context in usage.contexts)
    ):
        return ["int", "String"]
    return list(dict.fromkeys([*ranked_types, "int"]))
