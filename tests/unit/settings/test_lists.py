"""The ambient list and the block list, in the forms that people have them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.prompts.blocklist import BlockList
from streamd.settings.ambient_list import read_ambient
from streamd.settings.block_file import read_blocked
from streamd.system.files import UnreadableText

FIELDS = {
    "integrated_multimodal_description": "[Shot 1] Film. A cook (S1) says: <d>[English] Dinner!</d>",
    "overall_soundscape": "A pan sizzles.",
    "non_diegetic_music": "Soft piano.",
}
SCRIPT = "\n\n".join(f"{name}: {value}" for name, value in FIELDS.items())
TIGHT = SCRIPT.replace("\n\n", "\n")
WRAPPED = SCRIPT.replace(": ", ":\n").replace("Soft piano", "Soft\npiano")
SILENT = TIGHT.replace("Soft piano.", "N/A")
IDEAS = ["A fox, in snow", 'A sign says "Café"']


@pytest.fixture
def saved(tmp_path):
    def save(text, name="list.txt"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("text", "prompts"),
    [
        (SCRIPT, [SCRIPT]),
        (f"A fox\n{SCRIPT}\n\nAn otter\n", ["A fox", SCRIPT, "An otter"]),
        (f"# Two\n{TIGHT}\n# and\n{SCRIPT}\n", [TIGHT, SCRIPT]),
        (f"```text\n{SCRIPT}\n```\n---\n{WRAPPED}", [SCRIPT, WRAPPED]),
        (f"{SILENT}\nan otter", [SILENT, "an otter"]),
        (SCRIPT.replace("\n\n", " "), [SCRIPT.replace("\n\n", " ")]),
        (json.dumps([SCRIPT, "A fox"]), [SCRIPT, "A fox"]),
        (json.dumps(FIELDS), [SCRIPT]),
    ],
)
def test_an_h3_prompt_is_one_prompt_as_written(saved, text, prompts):
    assert read_ambient(saved(text)) == prompts


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", json.dumps(IDEAS)),
        ("a.txt", "# Mine\n" + json.dumps(IDEAS, indent=2)),
        ("a.txt", f"// Mine\n```json\n{json.dumps(IDEAS)}\n```\n"),
        ("a.txt", "\n\u200b\n".join(IDEAS).replace(" ", "\u00a0")),
        ("a.csv", 'sep=,\nMy ideas,\nprompt,seed\n"A fox, in snow",1\n"A sign says ""Café""",2'),
        ("a.json", json.dumps({"prompts": IDEAS})),
        ("a.json", json.dumps([{"Prompt": idea, "seed": 1} for idea in IDEAS])),
        ("a.jsonl", "\n".join(json.dumps({"text": idea}) for idea in IDEAS)),
        ("a.csv", 'seed,prompt\n1,"A fox, in snow"\n,\n2,"A sign says ""Café"""\n'),
        ("a.csv", 'Prompt;Seed\nA fox, in snow;1\n"A sign says ""Café""";2\n'),
        ("a.csv", '"A fox, in snow"\n"A sign says ""Café"""\n'),
        ("a.md", f"# Ideas\n- {IDEAS[0]}\n2. {IDEAS[1]}"),
    ],
)
def test_a_list_of_ideas_reads_the_same_in_any_form(saved, name, text):
    assert read_ambient(saved(text, name)) == IDEAS


@pytest.mark.parametrize("line", ["[Shot 1] A fox", "{red|blue} kites", '"Run," she says, "now"', "3 foxes", "1.5 s"])
def test_a_line_that_only_resembles_another_form_is_a_prompt(saved, line):
    assert read_ambient(saved(line)) == [line]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "\n#\n", "no prompts"),
        ("a.txt", "[]", "no prompts"),
        ("a.csv", "prompt,seed\n", "no prompts"),
        ("a.txt", "A fox\n" + "x" * 5000, "line 2, is longer than 4000"),
        ("a.txt", SCRIPT.replace("Film.", "x" * 7000), "line 1, is longer than 7000"),
        ("a.txt", "A fox\n" + SCRIPT.rpartition("\n")[0], "line 2, is not a whole H3 prompt"),
        ("a.txt", SCRIPT.partition("\n")[2], "line 2, is not a whole H3 prompt"),
        ("a.txt", SCRIPT.replace("integrated", "**integrated"), "line 1, is not a whole H3 prompt"),
        ("a.txt", f"{SCRIPT}\nAn otter", "line 6, may be more of non_diegetic_music or a new prompt"),
        ("a.txt", f"For the target video, at 0.00 seconds, <Picture 1>\n\n{SCRIPT}", "line 1, refers to pictures"),
        ("a.txt", '[\n"A fox",\n"An otter"\n', "line 4, is not valid JSON"),
        ("a.txt", "['A fox']", "line 1, is not valid JSON"),
        ("a.txt", '["A fox", 7]', "item 2, is not text"),
        ("a.txt", '[{"name": "A fox"}]', 'item 1, is not text; give a list of texts, or of objects with "prompt"'),
        ("a.txt", "[" * 100_000, "too deeply"),
        ("a.txt", r"{\rtf1\ansi A fox}", "formatted document"),
        ("a.yaml", "prompts:\n  - A fox", "is YAML"),
        ("a.csv", "prompt,seed\nA fox, in snow,1", "more cells than its header"),
        ("a.csv", 'id,prompt\n1,"A fox\n2,A cat', "check its quotes"),
        ("a.txt", 'Here you go:\n```json\n[\n"A fox"\n]\n```', 'line 3, is "\\[", which is no prompt'),
        ("a.txt", "prompts:\n  - A fox", "line 1, .* no prompt"),
        ("a.txt", "id,prompt\n1,A fox", "line 1, .* no prompt"),
        ("a.md", "| Idea |\n|---|\n| A fox |", "line 2, .* no prompt"),
        ("a.txt", "A fox\nOverall Soundscape: wind", "line 2, begins like a field"),
    ],
    ids=lambda value: value[:20],
)
def test_an_ambient_list_that_cannot_be_used_says_why(saved, name, text, cause):
    with pytest.raises(UnreadableText, match=cause):
        read_ambient(saved(text, name))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("b.txt", "gore, blood bath,*nazi*,\n🖕"),
        ("b.txt", "# Words\ngore # too much, really\n  # more\nblood bath\t#x\n*nazi* // too\n🖕# rude"),
        ("b.txt", "gore;blood bath\t*nazi*、🖕"),
        ("b.txt", "gore|blood bath | *nazi* | 🖕"),
        ("b.txt", '"gore", \'blood bath\',\n"*nazi*"\n“🖕”'),
        ("b.txt", "- gore\n* blood bath\n3. *nazi*\n4) 🖕"),
        ("b.txt", json.dumps(["gore", "blood bath", "*nazi*", "🖕"], indent=1)),
        ("b.txt", "gore (too much)\nblood bath (ditto) \n*nazi*\n🖕"),
        ("b.csv", "Word,Severity\ngore,high\nblood bath,low\n*nazi*,high\n🖕,low"),
    ],
)
def test_a_block_list_reads_the_same_in_any_form(saved, name, text):
    assert read_blocked(saved(text, name)) == ["gore", "blood bath", "*nazi*", "🖕"]


@pytest.mark.parametrize("entry", ["sh#t", "k|ll", "f.u.c.k", "f***", "s/m", "9.11"])
def test_a_sign_inside_an_entry_is_part_of_it(saved, entry):
    assert read_blocked(saved(entry)) == [entry]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("gore\n\\bkill\\b", "regular expression"),
        ("gore\n/corpse/i", "regular expression"),
        ("g[o0]re", "regular expression"),
        ("gore " * 50, "over 200 characters"),
        ('["gore", {"id": 1}]', "item 2, is not text"),
    ],
)
def test_a_block_list_that_would_block_nothing_says_why(saved, text, cause):
    with pytest.raises(UnreadableText, match=cause):
        read_blocked(saved(text))


def test_emoji_with_spaces_between_them_are_entries_of_their_own(saved):
    assert read_blocked(saved("🖕 🍆💦  ☠\ufe0f 🔪")) == ["🖕", "🍆💦", "☠\ufe0f", "🔪"]


@pytest.mark.parametrize("line", ["gore - violence", "gore/blood/corpse", "gore blood corpse nudist porn", "f*ck"])
def test_an_entry_that_may_block_less_than_was_meant_is_named(saved, caplog, line):
    read_blocked(saved(f"blood bath\n*nazi*\n{line}\ngore"))
    assert [f'"{line}"' in message for message in caplog.messages] == [True]


def test_an_entry_is_not_taken_for_a_header(saved):
    assert read_blocked(saved("gore\ntext\nlogo", "b.csv")) == ["gore", "text", "logo"]


def test_no_entry_of_a_long_block_list_is_lost_or_cut(saved):
    entries = [f"word{number}" for number in range(30_000)]
    assert read_blocked(saved(" # why, oh why\n".join(entries))) == entries


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("lists") / "list.csv"


words = st.text(st.characters(categories=["Ll", "Lu", "Lo", "So"], max_codepoint=0x1FFFF), min_size=1, max_size=8)
separators = st.sampled_from(["\n", "\r\n", "\r", ", ", ";", "\t", " # why, then\n", "\n\n# gore\n", " \n  "])


@given(st.lists(st.tuples(words, separators), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_any_words_are_read_back_from_a_block_list_however_it_is_laid_out(scratch, pairs, encoding):
    scratch = scratch.with_suffix(".txt")
    scratch.write_bytes("".join(word + separator for word, separator in pairs).encode(encoding))
    assert read_blocked(scratch) == [word for word, _ in pairs]


fragments = st.sampled_from([*'[]{}",:#*\\\n\t', "\\ud800", "prompt", "word", *(f"\n{name}:" for name in FIELDS)])


@given(st.binary() | st.lists(fragments | st.text(max_size=3)).map(lambda parts: "".join(parts).encode()))
def test_any_file_is_read_or_refused_with_its_name(scratch, data):
    scratch.write_bytes(data)
    for read in (read_ambient, lambda path: [BlockList(read_blocked(path)).digest]):
        try:
            assert all(read(scratch))
        except UnreadableText as error:
            assert str(scratch) in str(error)
