"""The table of generator kinds."""

from typing import get_args

from streamd.generators.kinds import GENERATOR_KINDS
from streamd.settings.generators.kinds import GeneratorSettings


def test_the_table_and_the_settings_name_the_same_kinds():
    in_settings = {
        get_args(section.model_fields["kind"].annotation)[0]: section for section in get_args(GeneratorSettings)
    }
    assert {name: kind.settings for name, kind in GENERATOR_KINDS.items()} == in_settings
