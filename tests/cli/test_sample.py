import io

import pandas as pd

from varilens.cli import main


def test_a_design_has_names_labels_and_whole_counts(tmp_path, capsys):
    path = tmp_path / "inputs.toml"
    path.write_text("[inputs]\n'=a' = [2, 3]\nkind = ['oak', 'steel']\nbolts = { values = [4, 6] }")
    assert main(["sample", str(path), "-n", "16"]) == 0
    table = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert sorted((16 * (table["'=a"] - 2)).astype(int)) == list(range(16))
    assert table["kind"].value_counts().to_dict() == {"oak": 8, "steel": 8}
    assert table["bolts"].dtype.kind == "i"


def test_a_salib_file_is_read_and_never_overwritten(tmp_path, capsys):
    path = tmp_path / "params.txt"
    path.write_text("a 0 1\nb 0 2\n")
    assert main(["sample", str(path), "--method", "lhs"]) == 0
    assert len(capsys.readouterr().out.splitlines()) == 101
    assert main(["sample", str(path), "-o", str(path)]) == 2
    assert main(["sample", str(path), "--method", "lhs", "--skip", "5"]) == 2
