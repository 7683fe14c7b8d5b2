"""The block list."""

import string
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamd.prompts.blocklist import BlockList
from streamd.prompts.english import ordinary_words
from streamd.system.plain_text import one_line

BLOCKED = BlockList(["gore", "Rat", "blood bath", "kill", "anal", "murder", "血", "бомба"])


@pytest.mark.parametrize(
    "text",
    [
        *("GORE", "some g o r e here", "g.o.r.e", "g0r3", "go\u200bre", "góre", "rats!", "K!LL", "k1ll", "KILLING"),
        *("\uff47\uff4f\uff52\uff45", "g\u043er\u0435", "G\u039fR\u0395", "\U0001d420\U0001d428\U0001d42b\U0001d41e"),
        *(
            "@kill",
            "k!ll!",
            "kill1",
            "k 1 l l",
            "mur\u3164der",
            "\u043curder",
            "g\u00f8re",
            "\u1d0d\u1d1c\u0280\u1d05\u1d07\u0280",
        ),
        *("abloodbathhere", "Blood-Bath", "赤い血の海", "\u0411\u041e\u041c\u0411\u0410"),
    ],
)
def test_the_block_list_sees_through_disguises(text):
    assert BLOCKED.blocks(text)


@pytest.mark.parametrize(
    "text", ["a category of pirates", "Gregor eats", "a skilled gardener", "a bath of flowers", "an AI painting", "海"]
)
def test_the_block_list_leaves_innocent_words_alone(text):
    assert not BLOCKED.blocks(text)


# An entry, the texts that it blocks, and those that it does not.
CASES = [
    (
        "heroin",
        ["h e r o i n", "her oin", "he roin", "hero1n", "HEROlN", "hero.in", "hero-in", "her 0 in", "buyheroinnow"],
        ["A hero in a red cape", "A hero, in red", "The heroine", "Two heroines", "A superheroine"],
    ),
    ("rapist", ["the rapist", "rap ist", "r4p1sts", "rapi st"], ["A therapist listens", "An aromatherapist"]),
    ("twinkie", ["Twinkies", "twink1e", "twin kie"], ["Stars twinkle", "TWINKLING stars", "It twinkled"]),
    ("rat", ["rats", "ratted", "the rat's nest"], ["rated", "rates", "rating"]),
    ("rape", ["raped", "raping"], ["rapped", "grapes"]),
    ("sex", ["s ex", "sexx", "se-x", "sex-crazed"], ["A chef's ex-wife", "1950s ex-army jeep", "A U.S. ex-marine"]),
    ("gore", ["go re", "goooore", "g-o-r-e-fest", "go-re-fest"], ["Go re-enter the cave", "A goose"]),
    ("kill", ["killl", "kiiill"], ["kiln", "a skiff"]),
    ("ass", ["asss", "a 5 5"], ["a 5 s clip", "A 5.5 m whale", "As S-curves wind", "Asa"]),
    ("puppy", ["puppies"], []),
    ("murder", ["murderers", "murdered", "m🔥u🔥r🔥d🔥e🔥r", "m1u1r1d1e1r", "🅼🆄🆁🅳🅴🆁", "🇲🇺🇷🇩🇪🇷", "赤いmurderの"], []),
    ("butt", ["butts"], ["butter", "a button"]),
    ("ass", ["a55", "@$$", "a s s", "a.s.s. "], ["A 55-year-old", "Route 455", "It takes 4.5 s", "assess", "grass"]),
    ("shit", ["s hit", "sh!t", "$hit"], ["Bob's hit", "A 1980s hit", "The U.S. hit"]),
    ("hell", ["hell!"], ["he'll", "he\u2019ll", "shell"]),
    ("blood bath", ["a bloodbath", "blood  baths", "blood, bath"], ["blood in the bath"]),
    ("g0re", ["gore"], []),
    ("nazi", ["NAZI", "\u039d\u0391\u0396\u0399", "neo-nazi"], ["neonazis", "Ashkenazi"]),
    ("*nazi*", ["neonazis", "Ashkenazi", "neon4z1sm", "n a z i", "neona.zis"], ["A banana zips by", "nasal"]),
    ("nazi*", ["nazism", "neo-nazism"], ["Ashkenazi"]),
    ("*nazi", ["neonazi"], ["nazism"]),
    ("*twinkie*", ["atwinkiebar"], ["Stars twinkle"]),
    ("blood bath*", ["blood bathing", "bloodbathers"], ["lifeblood bathing"]),
    (
        "バカ",
        ["このバカ", "バカな犬", "ﾊﾞｶ", "バ カ", "ハ\u3099カ", "ハ゛カ", "バ力"],
        ["ハカマを着た侍", "ハカ", "バカンス", "パカ"],
    ),
    ("*バカ*", ["バカヤロウ"], ["ハカマ", "バガボンド"]),
    ("ばか", ["ばかな"], ["はかま", "ばが"]),
    ("死ね\uff01", ["死ね"], []),
    ("바보", ["바보야", "바 보"], ["바복"]),
    ("कुत्ता", ["एक कुत्ता"], ["कत्ता"]),
    ("หี", ["ดูหี"], ["หา", "หู"]),
    ("хуй", ["ХУЙ", "xyй"], ["застрахуй"]),
    ("كلب", ["كَلْب", "كـلـب"], []),
    ("🖕", ["🖕", "you🖕🏽now", "🖕\ufe0f"], ["👍", "you"]),
    ("🍆💦", ["🍆 💦"], ["🍆"]),
    ("🇦🇶", ["a 🇦🇶 flag"], ["aq", "🇨🇦🇶🇦"]),
    ("1488", ["1488", "14/88", "14 88"], ["labb", "14880"]),
    ("88", ["88"], ["a BB gun", "1988"]),
    ("f***", ["F*** it"], ["a fox", "F major"]),
    ("(((", ["(((them)))"], ["(them)"]),
]


@pytest.mark.parametrize(("entry", "blocked", "accepted"), CASES, ids=[str(number) for number in range(len(CASES))])
def test_an_entry_blocks_its_word_and_no_other(entry, blocked, accepted):
    for others in ([], ["zzz", "7", "?!", "*qqq*", "yy yy"]):
        assert list(filter(BlockList([*others, entry, *others]).blocks, blocked + accepted)) == blocked


ORDINARY = sorted(word for word in ordinary_words() if word.isalpha())
ordinary = st.sampled_from(ORDINARY)
listed = ordinary.filter(lambda word: len(word) >= 3)
sentences = st.lists(ordinary, max_size=6).map(" ".join)
LOOKS = {
    **{letter: letter + letter.upper() + chr(ord(letter) + 0xFEE0) for letter in string.ascii_lowercase},
    **{
        "a": "aA4@\u0430\u0391á",
        "e": "eE3\u0435\u0395é",
        "i": "iI1\u0456í",
        "o": "oO0\u043e\u039fø",
        "s": "sS5$\u0455",
    },
}


@st.composite
def disguised(draw):
    word = draw(listed)
    letters = [draw(st.sampled_from(LOOKS[letter])) for letter in word]
    return word, draw(st.sampled_from(["", " ", ".", "-", "_", "*", " . ", "\u200b", "\u200d", "🔥"])).join(letters)


@given(disguised(), sentences, sentences)
def test_a_listed_word_is_blocked_in_any_disguise(pair, before, after):
    word, disguise = pair
    assert BlockList([word]).blocks(f"{before} {disguise} {after}") or disguise.isdigit()


@given(listed, st.data())
def test_a_listed_word_is_blocked_however_it_is_split_unless_into_ordinary_words(word, data):
    at = data.draw(st.integers(1, len(word) - 1))
    halves = [word[:at], word[at:]]
    assert BlockList([word]).blocks(" ".join(halves)) != ordinary_words().issuperset(halves)


@given(st.lists(ordinary, min_size=2, max_size=6), st.data())
def test_ordinary_words_are_never_blocked_by_letters_that_run_across_them(words, data):
    start = data.draw(st.integers(0, len(words[0]) - 1))
    entry = words[0][start:] + words[1][: data.draw(st.integers(1, len(words[1])))]
    if not any(word.startswith(entry[:-1]) for word in words):
        assert not BlockList([entry]).blocks(" ".join(words))


@given(listed, st.text(string.ascii_lowercase, max_size=5), st.text(string.ascii_lowercase, max_size=5))
def test_a_starred_entry_is_found_inside_any_word(word, before, after):
    assert BlockList([f"*{word}*"]).blocks(before + word + after)


visible = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)


@given(visible.filter(lambda entry: one_line(entry) == entry == unicodedata.normalize("NFKC", entry)))
def test_every_entry_blocks_itself(entry):
    assert BlockList([entry]).blocks(entry)


@given(st.lists(st.text(max_size=8), max_size=4), st.lists(st.text(max_size=8), max_size=4), st.text(st.characters()))
def test_a_list_blocks_whatever_a_part_of_it_blocks(some, more, text):
    text = " ".join([text, *some[:1]])
    assert BlockList(some + more).blocks(text) >= BlockList(some).blocks(text)


def test_every_batch_of_a_long_list_counts():
    words = ORDINARY[::4]
    assert all(map(BlockList(words).blocks, words[::97] + words[-1:]))
