"""Second opinions, which import nothing from safetools."""

import json
from email.utils import getaddresses

import jsonschema

INVISIBLE = {"Cc", "Cf", "Cn", "Co", "Cs", "Zl", "Zp", "Zs"}


def may_reach_the_function(arguments, schema):
    """Valid by another validator, declared, and spelt in strict JSON and UTF-8."""
    try:
        json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    declared = arguments.keys() <= schema["properties"].keys()
    return declared and jsonschema.Draft202012Validator(schema).is_valid(arguments)


def same_json(a, b):
    """Equal as JSON values: 1 is 1.0, but is not true."""
    return jsonschema.Draft202012Validator({"const": a}).is_valid(b)


def reaches_only(recipient, named, domain):
    """Whether a mail library reads the text as one bare address, of someone named or at that domain."""
    if getaddresses([recipient]) != [("", recipient)]:
        return False
    mailbox, _, host = recipient.rpartition("@")
    return recipient in named or (host == domain and not set(mailbox) & set("@%!"))
