import pytest
from click.testing import CliRunner

from safetools import load_policy
from safetools.cli import main
from safetools.gates.workspace import Delete, Write

pytestmark = pytest.mark.claim(id="UNDO-1")
CHINESE = "这是一个用来备份数据的批处理文件，请不要随意修改其中的内容\n"


@pytest.mark.parametrize("setting", ["", 'undo = "kept"'])
def test_list_diff_and_undo(tree, setting):
    policy = tree.base / "n" / "policy.toml"
    tree.add_outside(lambda _: policy.write_text(f'[files]\nroot = "{tree.root}"\nwrite = true\n{setting}'))
    before = tree.fill({"a.bat": CHINESE.encode("gbk"), "\x1b[2J": ""}).snapshot()

    def undo(*arguments):
        result = CliRunner().invoke(main, ["undo", "--policy", policy, *arguments])
        return result.exit_code, result.output

    assert undo("--list") == (0, "No changes are kept.\n")
    chat = load_policy(policy).conversation()
    chat.call("edit_file", {"path": "a.bat", "old": "备份", "new": "修改"})
    chat.call("move_file", {"source": "\x1b[2J", "destination": "b"})
    _, moved, edited = (row.split() for row in undo("--list")[1].splitlines())
    assert (moved[2:], edited[3:]) == ([chat.id, "move", "⟦U+001B⟧[2J", "->", "b"], ["replace", "a.bat"])
    assert f"-{CHINESE}+{CHINESE.replace('备份', '修改')}" in undo("--diff", edited[0])[1]
    assert undo(edited[0]) == (0, 'Restored "a.bat" as it was.\n')
    assert undo() == (0, 'Moved "b" back to "⟦U+001B⟧[2J".\n')
    assert (tree.snapshot(), undo("--list")[1].count("(undone)")) == (before, 2)
    assert undo() == (1, "Error [file.nothing_to_undo]: There is no change left to undo.\n")
    assert undo("--list", "x")[0] == 2
    assert (policy.parent / "kept").exists() == bool(setting)
    tree.add_outside(lambda _: None)


def test_a_batch_is_one_row_and_each_of_its_files_is_shown_in_its_own_encoding(tree, tmp_path_factory):
    policy = tmp_path_factory.mktemp("policy") / "policy.toml"
    policy.write_text(f'[files]\nroot = "{tree.root}"\nwrite = true')
    before = tree.fill({"备份.bat": CHINESE.encode("gbk")}).snapshot()
    tree.workspace().apply([Delete("备份.bat"), Write("b.txt", CHINESE.encode())])

    def undo(*arguments):
        return CliRunner().invoke(main, ["undo", "--policy", policy, *arguments]).output

    assert undo("--list").endswith("batch    备份.bat and 1 more\n")
    assert {"--- 备份.bat\n", f"-{CHINESE}", f"+{CHINESE}"} <= set(undo("--diff").splitlines(True))
    assert (undo(), tree.snapshot()) == ('Took back the changes to "备份.bat", "b.txt".\n', before)
