import re

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from streamd.h3.lint import lint_prompt
from streamd.h3.plan import Character, ClipPlan
from streamd.h3.prompt_format import FIELDS, Style
from streamd.h3.script import REFERENCE_FIELDS, write_script
from streamd.h3.speech import subtitles_for
from streamd.media.subtitles import Cue
from tests.support.shows import PICTURE, VOICE

STYLE = Style("A cartoon", "A clock ticks.", "N/A")
CAST = [
    Character("Biscuit", "an orange cat", "low", PICTURE, VOICE),
    Character("Rose", "a grey mouse", "high", PICTURE, VOICE),
    Character("Owl", "an old owl"),
]


def script(action, speaker=None, line="", *, references=False, by_operator=True):
    return write_script(ClipPlan(action, speaker, line, by_operator=by_operator), STYLE, CAST, references=references)


def fields(text):
    return tuple(re.findall(rf"({'|'.join({*FIELDS, *REFERENCE_FIELDS})})\s*:", text, re.IGNORECASE))


def test_a_clip_restates_the_style_and_the_looks_of_only_those_in_it():
    assert script("Biscuit smells a rose", "Owl", "Who?").text == (
        "integrated_multimodal_description: [Shot 1] A cartoon. Owl is an old owl. Biscuit is an orange cat. "
        "Biscuit smells a rose. Owl (S1) says: <d>[English] Who?</d> Then Owl's mouth closes, and nobody else speaks."
        "\n\noverall_soundscape: A clock ticks.\n\nnon_diegetic_music: N/A"
    )


@pytest.mark.parametrize("speaker", ["Rose", None])
def test_the_operators_shots_are_kept_and_the_result_is_valid(speaker):
    text = script("[Shot 1] Rose waves. [Shot 2] At 00:03.000, she sits", speaker, "Hello.").text
    assert text.index("</d>") < text.index("[Shot 2] At 00:03.000, she sits.")
    assert (list(lint_prompt(text, 5)), "off-screen voiceover" in text) == ([], speaker is None)


def test_references_are_of_those_in_the_clip_with_only_the_speakers_voice():
    made = script("Biscuit and Owl listen.", "Rose", "Hello.", references=True)
    assert (fields(made.text), made.references) == (REFERENCE_FIELDS, (PICTURE, PICTURE, VOICE))
    assert "<Subject 1> is Rose in <Picture 1>, a grey mouse.\n<Subject 2> is Biscuit in <Picture 2>" in made.text
    assert "<Subject 1> (S1), in the voice of <Audio 1>, says: <d>[English] Hello.</d>" in made.text
    assert "Owl is an old owl." in made.text


def test_a_clip_with_nobody_pictured_is_made_from_text():
    made = script("Owl blinks.", references=True)
    assert (fields(made.text), made.references) == (FIELDS, ())


def test_no_more_than_nine_pictures_go_and_the_words_stand_in_for_the_rest():
    cast = [Character(f"Cat{letter}", "a cat", picture=PICTURE) for letter in "ABCDEFGHIJK"]
    made = write_script(ClipPlan(" ".join(each.name for each in cast)), STYLE, cast, references=True)
    assert (len(made.references), "CatK is a cat." in made.text) == (9, True)


HOSTILE = [
    *(f"{name}:" for name in (*FIELDS, *REFERENCE_FIELDS)),
    *(
        "<d>",
        "</d>",
        "[Shot 2]",
        "(S2)",
        "(S",
        "2)",
        "<Picture 2>",
        "Image 2",
        "Image",
        "\uff1cAudio 2\uff1e",
        " 2",
        "\n\n",
    ),
    *("sum", "mary:", "detailed_", "description:", "\u200b", "\u200d", "overall_", "soundscape:", "x"),
]


@seed(17)
@given(st.lists(st.sampled_from(HOSTILE)).map("".join), st.booleans())
def test_a_strangers_words_add_no_tag_field_or_reference(words, references):
    def marks(text):
        return fields(text), re.findall(r"<[^>]*>|\[[^\]]*\]|\(S\d\)|(?:Image|Picture|Audio) ?\d", text)

    hostile, plain = (script(f"x {w}", "Rose", f"x {w}", references=references, by_operator=False) for w in (words, ""))
    assert (marks(hostile.text), hostile.references) == (marks(plain.text), plain.references)


def test_only_the_operators_whole_prompt_goes_as_written():
    assert write_script(ClipPlan(prompt="a\n<d>", by_operator=True), STYLE, CAST).text == "a\n<d>"
    assert "<d>" not in write_script(ClipPlan(prompt="a\n<d>"), STYLE, CAST).text


def test_a_whole_prompts_lines_show_during_their_shots():
    prompt = (
        "[Shot 1] <d>[English] One.</d> <d>[English] Two more.</d> [Shot 2] At 00:03.000, <d>[French] Oui<cutoff></d>"
    )
    assert subtitles_for(ClipPlan(prompt=prompt), 5) == (Cue(0, 1, "One."), Cue(1, 3, "Two more."), Cue(3, 5, "Oui"))
