import re
from pathlib import Path

import fraudline

MANUAL = Path(__file__).parents[2] / "docs" / "rules.md"


def test_the_manuals_rules_file_works(detector_file, traffic, tmp_path):
    later = traffic.tail(2000)
    (tmp_path / "rules.toml").write_text(re.search(r"```toml\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1])
    (tmp_path / "blocked_cards.txt").write_text(later["card_id"][0])
    scored = fraudline.load(detector_file).score(later, rules=tmp_path / "rules.toml")
    assert scored["reasons"][0].startswith("rule 'blocked card': the card is on the block list")
    for name in ("first time abroad", "ten times the usual"):
        assert scored["rules"].str.contains(name).any()
