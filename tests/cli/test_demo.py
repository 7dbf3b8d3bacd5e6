import re

import matplotlib.image

from varilens.cli import main


def test_demo_ranks_the_blocks_and_draws_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--samples", "300"]) == 0
    printed = capsys.readouterr()
    assert "eigenvalue 1  constant at 1" in printed.out
    assert "Solving: 100%" in printed.err
    # The mode sin(pi x / 2) sin(pi y / 2) is steepest in the middle of the edges, and flat in the corners.
    leaders = re.findall(r"y(\d+)", re.search("eigenvalue 4.*", printed.out).group())
    assert len(leaders) == 4
    assert set(map(int, leaders)) <= {1, 2, 4, 7, 8, 11, 13, 14}
    assert matplotlib.image.imread("varilens-demo.png").std() > 0
