from safetools.guards.arguments.schema import object_schema


def test_properties_keep_their_order_when_references_are_written_out():
    edit = {"properties": {"path": {}, "old": {}, "new": {}}}
    shown = object_schema({"properties": {"why": {}, "edit": {"$ref": "#/$defs/E"}}, "$defs": {"E": edit}})
    assert list(shown["properties"]) == ["why", "edit"]
    assert list(shown["properties"]["edit"]["properties"]) == ["path", "old", "new"]
