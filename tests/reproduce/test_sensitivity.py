from varilens.cli import main


def test_the_quick_study_shows_what_the_slides_claim(tmp_path, capsys):
    assert main(["reproduce", "sensitivity", "--quick", "--output", str(tmp_path), "--threads", "1"]) == 0
    lines = [line.replace("|", "").strip() for line in capsys.readouterr().out.splitlines()]

    def row(label):
        return [
            float(cell)
            for cell in next(line for line in lines if line.startswith(label))[len(label) :].split()
        ]

    dense, sparse, ours = row("worst total error")
    assert dense > 0.03 > 0.005 > sparse > ours
    true, dense, sparse, _ = row("1e-08")
    assert dense > 0.01 > 1e-4 > max(true, sparse)
    assert row("best p")[1] >= 0.9
    assert len(list(tmp_path.glob("*.png"))) == 5
