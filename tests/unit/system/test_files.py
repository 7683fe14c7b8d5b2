"""Text files in the encodings that people save them in."""

import pytest

from streamd.system.files import UnreadableText, read_text

WESTERN = ["ok\ncafé", "Un café à Paris\n", "Größe\n„groß“\n", "coño\n", "£5, 20°C, €3\n", "œuvre\n", "A den… “Hi”\n"]


@pytest.fixture
def read(tmp_path):
    def read(data):
        (tmp_path / "f.txt").write_bytes(data)
        return read_text(tmp_path / "f.txt")

    return read


@pytest.mark.parametrize(
    ("encoding", "text"),
    [
        ("Windows-1252", "Un café à Paris, sous la pluie\nUne fenêtre éclairée\n"),
        ("Windows-1252", "Größe\n„groß“\n"),
        ("Windows-1252", "A den… “Hi”\n"),
        ("Windows-1254", "şerefsiz\naşağılık\n"),  # noqa: RUF001 - it is Turkish
        ("Windows-1251", "бомба и кровь"),
        ("cp932", "東京の雨\n赤い血の海\n"),
        ("gbk", "山间湖泊上的晨雾\n"),
    ],
)
def test_a_code_page_is_read_and_the_log_says_so(read, caplog, encoding, text):
    assert read(text.encode(encoding)) == text
    assert "is not UTF-8, and is read as" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_anything_else(read, caplog, encoding):
    texts = [*WESTERN, "", "🖕\n🍆💦\n$$$\n(((\n", "ÀÉÎÕÜ\nàéî", "~{ab~}", "# coding: cp1252\né", "バカ"]
    assert [read(text.encode(encoding)) for text in texts] == texts
    assert not caplog.text


def test_files_that_were_joined_lose_both_their_marks(read):
    assert read("a\r\n".encode("utf-8-sig") + "# b\r".encode("utf-8-sig")) == "a\n# b\n"


@pytest.mark.parametrize("data", ["gore\n".encode("utf-16")[:-1], b"PK\x03\x04\x14\x00\x00\x00"])
def test_what_is_no_text_is_refused(read, data):
    with pytest.raises(UnreadableText, match="as UTF-8"):
        read(data)
