import gc
import json
import tracemalloc

import jsonschema
import pytest

from safetools import ConfigError, Refused, Registry
from safetools.guards.arguments.check import MAX_BYTES, MAX_LEVELS, ArgumentGuard
from testbed.toys import schema, toy

POINT = {"type": "object", "properties": {"x": {"type": "integer"}, "tag": {"type": "string"}}}
FIELDS = {
    **schema(
        n="integer",
        f="number",
        s="string",
        b="boolean",
        point={"$ref": "#/$defs/point"},
        ints={"type": "array", "items": {"type": "integer"}},
        pair={"type": "array", "prefixItems": [{"type": "string"}, {"type": "integer"}]},
        maybe={"anyOf": [{"type": "integer"}, {"type": "null"}]},
        maybe_point={"oneOf": [{"$ref": "#/$defs/point"}, {"type": "null"}]},
        wrapped={"allOf": [{"type": "integer"}]},
        either={"type": ["string", "integer"]},
        level={"enum": [1, 2]},
        yes={"const": True},
        counts={"type": "object", "additionalProperties": {"type": "integer"}},
        anything=True,
        never=False,
    ),
    "$defs": {"point": POINT},
}


def check(raw):
    return ArgumentGuard(FIELDS).check(raw)


def refusal(raw, guard=None):
    with pytest.raises(Refused) as caught:
        guard.check(raw) if guard else check(raw)
    return caught.value


def same(got, want):
    """Equal, and of the same types: to Python, 1 equals both 1.0 and True."""
    return json.dumps(got, sort_keys=True) == json.dumps(want, sort_keys=True)


def nested(levels):
    return '{"anything":' + "[" * (levels - 1) + "]" * (levels - 1) + "}"


@pytest.mark.claim(id="ARG-2")
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        *[(empty, {}) for empty in ("", " \n", "null", None, '""', "{}", b"{}", "```\n```")],
        ({"n": 1}, {"n": 1}),
        ('\ufeff{"n": 1}', {"n": 1}),
        (json.dumps('{"n": 1}'), {"n": 1}),
        ('```json\n{"n": 1}\n```', {"n": 1}),
        (' ```JSON {"s": "```"}``` \n', {"s": "```"}),
        (json.dumps('```\n{"n": 1}\n```'), {"n": 1}),
        ({"n": "5812", "b": "true", "f": "-1.5"}, {"n": 5812, "b": True, "f": -1.5}),
        ({"b": "False", "yes": "True", "f": "2"}, {"b": False, "yes": True, "f": 2}),
        ({"n": "12345678901234567891"}, {"n": 12345678901234567891}),
        ({"ints": "[1, 2]", "point": '{"x": "3"}'}, {"ints": [1, 2], "point": {"x": 3}}),
        ({"ints": ["1", 2.0], "pair": ["1", "2", "3"]}, {"ints": [1, 2], "pair": ["1", 2, "3"]}),
        ({"maybe": "7", "level": "2", "wrapped": "1"}, {"maybe": 7, "level": 2, "wrapped": 1}),
        ({"counts": {"a": "1", "b": "2"}}, {"counts": {"a": 1, "b": 2}}),
        ({"n": 5.0, "f": 5.0}, {"n": 5, "f": 5.0}),
        ({"point": {"x": 2.0}}, {"point": {"x": 2}}),
        ({"n": float(2**53)}, {"n": 2**53}),
        ({"n": 1e23}, {"n": 10**23}),
        ({"n": -1.5e300}, {"n": -15 * 10**299}),
        ({"s": "12345", "either": "7", "n": "1"}, {"s": "12345", "either": "7", "n": 1}),
        ({"s": "", "n": "1"}, {"s": "", "n": 1}),
        ({"anything": "[1]", "n": "1"}, {"anything": "[1]", "n": 1}),
        ({"n": None, "maybe": None, "anything": None, "never": None}, {"maybe": None, "anything": None}),
        ({"maybe_point": {"x": None, "tag": "1", "more": None}}, {"maybe_point": {"tag": "1", "more": None}}),
        ('{"s": "中文 \\ud83d\\ude00"}', {"s": "中文 😀"}),
    ],
)
def test_arguments_as_models_send_them(raw, expected):
    assert same(check(raw), expected)


@pytest.mark.claim(id="ARG-5")
@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ('{\n\t"s": "a\r\n\t中\\n\\"\n\\\\",\n"n": 1}', {"s": 'a\r\n\t中\n"\n\\', "n": 1}),
        (b'{"s": "a\nb"}', {"s": "a\nb"}),
        (json.dumps('```json\n{"s": "a\nb"}\n```'), {"s": "a\nb"}),
        ({"point": '{"tag": "a\tb"}'}, {"point": {"tag": "a\tb"}}),
        ({"n": "", "f": "", "b": "", "maybe": "", "level": "", "point": {"x": ""}}, {"point": {}}),
        ({"n": "", "f": 0, "s": "", "either": ""}, {"f": 0, "s": "", "either": ""}),
    ],
)
def test_arguments_whose_meaning_is_plain(raw, expected):
    assert same(check(raw), expected)


@pytest.mark.claim(id="ARG-5")
def test_a_backslash_before_a_raw_newline_is_not_guessed_at():
    assert "invalid escape" in refusal('{"s": "a\nb \\\nc"}').message


@pytest.mark.claim(id="ARG-1")
def test_a_required_number_is_never_left_out_and_nor_is_a_zero():
    guard = ArgumentGuard(schema(["n"], n="integer", copies={"type": "integer", "minimum": 1}))
    assert refusal({"n": ""}, guard).message.startswith('"n": the value is not of type "integer"')
    assert refusal({"n": 1, "copies": 0}, guard).message.startswith('"copies": the value is less than')


INTEGER, STRING = {"type": "integer"}, {"type": "string"}


@pytest.mark.claim(id="ARG-2")
@pytest.mark.parametrize(
    ("field", "sent", "expected"),
    [
        ({"type": "object"}, '{"A": ["True", 1.0]}', {"A": ["True", 1.0]}),
        ({"type": "array"}, ["1", None], ["1", None]),
        ({"properties": {"n": INTEGER}}, {"n": "1", "m": "1"}, {"n": 1, "m": "1"}),
        ({"properties": {"n": INTEGER}, "$ref": "#/$defs/any"}, {"n": "1"}, {"n": 1}),
        ({"type": "integer", "anyOf": [{"minimum": 1}]}, "1", 1),
        ({"anyOf": [INTEGER, False, {"$ref": "#/$defs/any"}]}, "1", "1"),
        ({"anyOf": [INTEGER, False]}, "1", 1),
        ({"anyOf": [INTEGER, {"minLength": 1}]}, "1", "1"),
        ({"oneOf": [INTEGER, {"type": "null"}]}, "null", None),
        ({"anyOf": [{"type": "array", "items": INTEGER}, STRING]}, ["1"], [1]),
        ({"anyOf": [schema(n="integer"), STRING]}, {"n": "1"}, {"n": 1}),
        ({"anyOf": [schema(["n"], n="integer"), schema(m="integer", n="integer")]}, {"n": None}, {}),
        ({"anyOf": [schema(n="integer"), STRING]}, {"n": None}, {}),
        (
            {"patternProperties": {"^a": STRING}, **schema(), "additionalProperties": INTEGER},
            {"a": "1"},
            {"a": "1"},
        ),
        ({**schema(n="string"), "additionalProperties": INTEGER}, {"m": "1", "n": "1"}, {"m": 1, "n": "1"}),
        ({"type": "array", "prefixItems": [STRING], "items": INTEGER}, ["1", "2", "3"], ["1", 2, 3]),
        ({"type": "array", "items": INTEGER}, [1.0, 2], [1, 2]),
        ({"type": "array", "items": {"type": "number"}}, [1.0, 2, "3"], [1.0, 2, 3]),
        ({"enum": [1, 2.5]}, "2.5", 2.5),
        ({"const": 1}, "1", 1),
        ({"anyOf": [INTEGER, {"$ref": "#/properties/x"}]}, 1.0, 1),
    ],
)
def test_a_repair_follows_the_schema_and_spares_what_is_valid(field, sent, expected):
    guard = ArgumentGuard({**schema(x=field, other="integer"), "$defs": {"any": {}}})
    repaired = guard.check({"x": sent, "other": "1"})
    assert same(repaired, {"x": expected, "other": 1})


@pytest.mark.parametrize("sent", [[1.0, 1.5], [1.5, 1.0]])
def test_a_whole_float_becomes_an_integer_wherever_it_stands(sent):
    fields = {name: "number" if value == 1.5 else "integer" for name, value in zip("ab", sent, strict=True)}
    checked = ArgumentGuard(schema(**fields)).check(dict(zip("ab", sent, strict=True)))
    assert sorted(map(repr, checked.values())) == ["1", "1.5"]


@pytest.mark.claim(id="ARG-3")
def test_lists_are_repaired_down_to_the_last_level_and_strings_cannot_nest_past_it():
    lists = {"type": ["array", "integer"], "items": {"$ref": "#/properties/anything"}}
    guard = ArgumentGuard(schema(anything=lists))
    sent = nested(MAX_LEVELS).replace("[]", '["1"]')
    assert guard.check(sent) == json.loads(sent.replace('"1"', "1"))
    objects = ArgumentGuard(schema(anything={"$ref": "#"}))
    for each, opening, closing in [(guard, "[", "]"), (objects, '{"anything":', "}")]:
        text = "{}"
        for _ in range(8):
            text = opening * 150 + json.dumps(text) + closing * 150
        assert refusal({"anything": text}, each).code == "call.too_deep"


@pytest.mark.claim(id="ARG-1")
@pytest.mark.parametrize(
    "raw",
    [
        *[{"n": value} for value in (True, "true", 1.5, "1.5", "007", "5 apples", '"5"', " ", "null", [1])],
        *[{name: ""} for name in ("ints", "point", "extra")],
        {"counts": {"a": ""}},
        {"ints": [""]},
        {"f": "NaN"},
        {"n": "[1e999]"},
        {"b": 1},
        {"b": "yes"},
        {"s": 12345},
        {"ints": "[1, 2"},
        {"ints": [None]},
        {"counts": {"a": None}},
        {"level": "3"},
        {"never": 1},
        {"never": [1]},
        {"extra": 1},
        {"extra": None},
        "[1]",
        "5",
        json.dumps(json.dumps(json.dumps("{}"))),
    ],
)
def test_what_does_not_fit_is_refused(raw):
    assert refusal(raw).code == "call.invalid_arguments"


@pytest.mark.claim(id="ARG-3")
@pytest.mark.parametrize(
    ("raw", "cause"),
    [
        ('{"f": NaN}', "expected value"),
        ('{"f": -Infinity}', "invalid number"),
        ({"f": float("nan")}, "expected value"),
        ('{"f": 1e999}', "too large"),
        ('{"anything": [{"a": -1e999}]}', "too large"),
        ('{"n": 1, "anything": [[1e999], [1]]}', "too large"),
        ({"f": "1e999"}, "too large"),
        ('{"s": "\\ud800"}', "escape"),
        ('{"s": "\ud800"}', "lone surrogate"),
        ({"s": "\ud800"}, "lone surrogate"),
        ({"s": object()}, "cannot spell"),
        (b'{"s": "\xff"}', "unicode"),
        ('{"s": "half a sent', "cut off"),
        ('{"n": 12', "cut off"),
        ('{"s": "a line\nand half a', "cut off"),
        ('{"s": "a\nb", "f": NaN}', "expected value"),
        ('{"s": "no closing quote,\n"n": 1}', "expected `,`"),
        ('{"s": "a\n\x00"}', "control character"),
        ('```json\n{"n": 1}', "expected value"),
        ('```\n{"n": 1}\n```\n```\n{"n": 2}\n```', "trailing"),
        ('{"n": 1}{"n": 2}', "trailing"),
        ('{"n": ' + "9" * 5000 + "}", "out of range"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_broken_json_is_never_completed(raw, cause):
    error = refusal(raw)
    assert error.code == "call.invalid_json"
    assert cause in error.message


@pytest.mark.claim(id="ARG-3")
def test_the_depth_limit():
    assert check(nested(MAX_LEVELS)) == json.loads(nested(MAX_LEVELS))
    circular = {}
    circular["anything"] = circular
    in_a_string = {"point": nested(MAX_LEVELS)}
    for raw in (nested(MAX_LEVELS + 1), nested(100_000), json.loads(nested(500)), in_a_string):
        assert refusal(raw).code == "call.too_deep"
    assert refusal(circular).code == "call.invalid_json"


@pytest.mark.claim(id="ARG-3")
def test_the_size_limit_counts_bytes():
    room = MAX_BYTES - len('{"s":""}')
    assert len(check({"s": "x" * room})["s"]) == room
    assert refusal({"s": "x" * (room + 1)}).code == "call.too_large"
    assert refusal('{"s":"' + "字" * (room // 3 + 1) + '"}').code == "call.too_large"


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ({}, '"n" is a required property'),
        ({"n": None}, '"n": the value is not of type "integer"'),
        ({"n": 0}, '"n": the value is less than the minimum of 1'),
        ({"n": 1, "m": 1}, "Additional properties are not allowed ('m' was unexpected)"),
        ({"n": 1, "p": {"x": "a"}}, '"p.x": the value is not of type "integer"'),
        ({"n": 1, "p": 3}, '"p": the value is not of type "object", and the value is not of type "null"'),
    ],
)
def test_an_error_names_the_field_and_what_was_expected(raw, message):
    fields = schema(["n"], n={"type": "integer", "minimum": 1}, p={"anyOf": [POINT, {"type": "null"}]})
    assert refusal(raw, ArgumentGuard(fields)).message == f"{message}. The arguments are: n, p (optional)."


@pytest.mark.parametrize(
    ("raw", "code", "message"),
    [
        ("[1]", "call.invalid_arguments", 'The arguments must be one JSON object, as in {"name": "value"}.'),
        (nested(65), "call.too_deep", "The arguments nest more than 64 levels deep. Flatten them."),
        (
            " " * (MAX_BYTES + 1),
            "call.too_large",
            "The arguments are 16,000,001 bytes, over the limit of 16,000,000. Send less.",
        ),
        *[
            (
                raw,
                "call.invalid_json",
                f"The arguments are not valid JSON: {cause}. Nothing was run. Send one complete JSON object.",
            )
            for raw, cause in [
                ("\ud800", "they hold a lone surrogate, or a value that JSON cannot spell"),
                ('{"f": 1e999}', "a number is too large"),
                ("{", "they are cut off (EOF while parsing an object at line 1 column 1)"),
                ("?", "expected value at line 1 column 1"),
            ]
        ],
    ],
    ids=lambda value: type(value).__name__,
)
def test_the_words_of_each_refusal(raw, code, message):
    error = refusal(raw)
    assert (error.code, error.message) == (code, message)


def test_an_error_lists_every_choice():
    guard = ArgumentGuard(schema(["city"], city={"enum": ["北京", "上海", "广州", "深圳", 5]}))
    expected = '"city": the value is not one of ["北京","上海","广州","深圳",5]. The arguments are: city.'
    assert refusal({"city": "x"}, guard).message == expected


def test_null_is_omitted_if_the_type_allows_it_and_the_choices_do_not():
    kinds = ["string", "null"]
    guard = ArgumentGuard(schema(a={"type": kinds, "enum": ["x"]}, b={"type": kinds, "enum": ["x", None]}))
    assert guard.check({"a": None, "b": None}) == {"b": None}


def _operator(name):
    return schema(["op"], op={"const": name}, left={"$ref": "#/$defs/term"}, right={"$ref": "#/$defs/term"})


TERMS = {
    **schema(["term"], term={"$ref": "#/$defs/term"}),
    "$defs": {"term": {"anyOf": [_operator("and"), _operator("or"), {"type": "integer"}]}},
}
UNEXPLAINED = (
    "The arguments do not fit the schema, and are too many or too nested to say where. "
    "Send fewer at a time. The arguments are: term."
)


def term(sides, leaf):
    for side in sides:
        leaf = {side: leaf, "op": "or"}
    return {"term": leaf}


def test_an_error_in_a_union_is_that_of_the_alternative_that_was_meant():
    message = refusal({"term": {"op": "or", "left": {"op": "xor"}}}, ArgumentGuard(TERMS)).message
    assert message.startswith('"term.left": the value is not of type "integer"')
    named = [schema(["op", name], op={"const": name}, **{name: "integer"}) for name in "ab"]
    guard = ArgumentGuard(schema(u={"oneOf": named}))
    assert refusal({"u": {"op": "b", "b": "x"}}, guard).message.startswith('"u.b": the value is not of type')
    assert refusal({"u": {"op": "b"}}, guard).message.startswith('"u": "b" is a required property.')
    assert refusal({"u": {"op": "c", "a": 1}}, guard).message.startswith('"u.op": "a" was expected.')


@pytest.mark.claim(id="ARG-4")
def test_a_recursive_union_does_not_double_the_work_with_each_level():
    guard, deep = ArgumentGuard(TERMS), ["left"] * 14
    assert refusal(term(deep, []), guard).message == UNEXPLAINED
    deep = ["left"] * (MAX_LEVELS - 1)
    assert guard.check(term(deep, "1")) == term(deep, 1)
    assert refusal(term(deep, "x"), guard).message == UNEXPLAINED


def test_a_recursive_schema_keeps_nothing_for_each_path_that_a_model_takes():
    guard = ArgumentGuard(schema(left={"$ref": "#"}, right={"$ref": "#"}, op="string", term={"$ref": "#"}))
    paths = [[("left", "right")[number >> bit & 1] for bit in range(12)] for number in range(100)]
    tracemalloc.start()
    try:
        for path in paths:
            assert guard.check(term(path, "{}")) == term(path, {})
        refusal({f"{number:070}": 1 for number in range(5000)}, guard)  # too long for the parser's own cache
        gc.collect()
        assert tracemalloc.get_traced_memory()[0] < 100_000
    finally:
        tracemalloc.stop()


def test_a_union_does_not_gather_an_error_for_each_of_very_many_values():
    strings = {"type": "array", "items": {"type": "string"}}
    union = ArgumentGuard(schema(["term"], term={"anyOf": [strings, {"type": "null"}]}))
    assert refusal({"term": [1] * 19_998}, union).message.startswith('"term.0"')
    error = refusal({"term": [1] * 19_999}, union)
    assert (error.code, error.message) == ("call.invalid_arguments", UNEXPLAINED)
    assert refusal({"term": [1] * 19_999}, ArgumentGuard(schema(term=strings))).message.startswith('"term.0"')


def test_an_error_is_short_whatever_was_sent():
    problem = "Additional properties are not allowed ('".ljust(500, "k")
    assert refusal({"k" * 100_000: 1}, ArgumentGuard({})).message == f"{problem}. The arguments are: none."
    assert refusal({"a": 1}, ArgumentGuard({})).message.endswith("The arguments are: none.")


DRAFT_7 = "http://json-schema.org/draft-07/schema#"


@pytest.mark.claim(id="ARG-1")
@pytest.mark.parametrize(
    "parameters",
    [
        POINT,
        {"allOf": [POINT]},
        {"$schema": "http://json-schema.org/draft-04/schema#", "allOf": [POINT]},
        {"anyOf": [POINT, {"properties": {"y": {}}}]},
        {"$ref": "#/$defs/p", "$defs": {"p": POINT}},
        {"$schema": DRAFT_7, "$ref": "#/definitions/p", "definitions": {"p": POINT}},
        {"patternProperties": {"^x": {"type": "integer"}}},
        {**POINT, "unevaluatedProperties": False},
    ],
)
def test_undeclared_names_are_refused_however_the_schema_is_built(parameters):
    guard = ArgumentGuard(parameters)
    assert guard.check('{"x": 1}') == {"x": 1}
    assert refusal('{"x": 1, "admin": true}', guard).code == "call.invalid_arguments"
    assert guard.takes_extras == ("patternProperties" in parameters)


@pytest.mark.claim(id="ARG-1")
def test_a_schema_keeps_every_rule_when_it_is_closed():
    parameters = {"$ref": "#/$defs/p", "allOf": [{"required": ["tag"]}], "$defs": {"p": POINT}}
    guard = ArgumentGuard(parameters)
    assert guard.check({"tag": "a"}) == {"tag": "a"}
    assert refusal({}, guard).message.startswith('"tag" is a required')
    assert refusal({"tag": 1}, guard).message.startswith('"tag": the value is not')
    beside = {"$schema": DRAFT_7, "$ref": "#/definitions/p", "definitions": {"p": POINT}, "maxProperties": 0}
    assert ArgumentGuard({**beside, "additionalProperties": True}).check({"x": 1}) == {"x": 1}


@pytest.mark.parametrize("keyword", ["additionalProperties", "unevaluatedProperties"])
@pytest.mark.parametrize("extras", [True, {}, {"type": "boolean"}])
def test_a_schema_can_allow_extra_names(keyword, extras):
    guard = ArgumentGuard({**POINT, keyword: extras, "required": ["admin"]})
    assert guard.check('{"admin": true}') == {"admin": True}


def test_a_recursive_schema_and_an_old_draft_are_repaired_too():
    tree = ArgumentGuard(schema(n="integer", child={"$ref": "#"}))
    assert tree.check({"child": {"child": {"n": "1"}}}) == {"child": {"child": {"n": 1}}}
    assert ArgumentGuard({"$ref": "#/$defs/p", "$defs": {"p": POINT}}).check({"x": "1"}) == {"x": 1}
    old = ArgumentGuard({"$schema": DRAFT_7, **schema(p={"type": "array", "items": [{"type": "integer"}]})})
    assert old.check({"p": ["1", "2"]}) == {"p": [1, "2"]}


@pytest.mark.claim(id="ARG-4")
def test_a_remote_reference_is_never_fetched(canary):
    with pytest.raises(ConfigError, match="schema is invalid"):
        ArgumentGuard(schema(a={"$ref": canary.url("/schema.json")}))
    assert canary.connections == 0


@pytest.mark.claim(id="ARG-4")
def test_patterns_cannot_backtrack():
    with pytest.raises(ConfigError, match="schema is invalid"):
        ArgumentGuard(schema(s={"type": "string", "pattern": r"^(a+)\1$"}))
    guard = ArgumentGuard(schema(s={"type": "string", "pattern": "^(a+)+$"}))
    assert "does not match" in refusal({"s": "a" * 100_000 + "!"}, guard).message


@pytest.mark.parametrize(
    ("parameters", "problem"),
    [
        ({"type": "string"}, '^the schema must have "type": "object"$'),
        ({"required": 5}, r'^the schema is invalid: the value is not of type "array"$'),
        (schema(a="int"), "schema is invalid"),
        (schema(a={"$ref": "#/$defs/missing"}), "schema is invalid"),
        (schema(["b", "c"], a="string"), "requires b, c but does not declare"),
        ("{}", "schema is invalid"),
        (None, "schema is invalid"),
        (True, "schema is invalid"),
    ],
)
def test_a_bad_schema_is_a_config_error(parameters, problem):
    with pytest.raises(ConfigError, match=problem):
        ArgumentGuard(parameters)


def _as_json_schema(node):
    node = dict(node)
    kind = {"dict": "object", "float": "number", "tuple": "array"}.get(node["type"], node["type"])
    node["type"] = kind
    if kind == "any":
        del node["type"]
    if "properties" in node:
        node["properties"] = {name: _as_json_schema(child) for name, child in node["properties"].items()}
    if "items" in node:
        node["items"] = _as_json_schema(node["items"])
    return node


def _pick(answer, index):
    """One of the calls that an answer accepts. Each field is a list of choices, where "" omits it."""
    if isinstance(answer, list):
        return [_pick(item, index) for item in answer]
    if not isinstance(answer, dict):
        return answer
    chosen = {k: v[index % len(v)] if isinstance(v, list) and v else v for k, v in answer.items()}
    return {name: _pick(value, index) for name, value in chosen.items() if value != ""}


@pytest.mark.claim(id="ARG-2")
def test_every_valid_bfcl_call_arrives_unchanged(corpus):
    def rows(name):
        return [json.loads(line) for line in (corpus / "bfcl" / name).read_text("utf-8").splitlines()]

    answers = {row["id"]: row["ground_truth"][0] for row in rows("answers.jsonl")}
    checked = set()
    for row in rows("functions.jsonl"):
        (function,) = row["function"]
        inert = toy(function["name"].replace(".", "_"), _as_json_schema(function["parameters"]))
        registry = Registry([inert])
        (answer,) = answers[row["id"]].values()
        for call in (_pick(answer, index) for index in range(12)):
            if jsonschema.Draft202012Validator(inert.parameters).is_valid(call):
                assert registry.call(inert.name, json.dumps(call)) == "done"
                assert same(inert.func.calls.pop(), call)
                checked.add(row["id"])
    assert len(checked) > 390


def test_a_value_in_the_last_list_allowed_is_repaired():
    tree = {"type": ["array", "integer"], "items": {"$ref": "#/$defs/tree"}}
    guard = ArgumentGuard({"properties": {"anything": tree}, "$defs": {"tree": tree}})
    sent, meant = (nested(MAX_LEVELS).replace("[]", leaf) for leaf in ('["1"]', "[1]"))
    assert guard.check(sent) == json.loads(meant)
