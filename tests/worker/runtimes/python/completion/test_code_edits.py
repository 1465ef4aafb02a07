import ast

from crashlab_worker.runtimes.python.completion.stubs.code_edits import disable_statements, wrap_methods


def test_disabling_multiline_statement_keeps_statement_after_semicolon():
    code = "plot(\n    history\n); step_count = 3\nresult = step_count"
    edited_code = disable_statements(code, ast.parse(code).body[:1])
    namespace = {}
    exec(edited_code, namespace)
    assert (namespace["result"], edited_code.count("\n")) == (3, code.count("\n"))


def test_wrapping_method_keeps_multiline_string_unchanged():
    code = 'def describe(self):\n    return """first\nsecond"""'
    namespace = {}
    exec(wrap_methods(code, toolkit=None), namespace)
    assert namespace["ReportedClass"]().describe() == "first\nsecond"
