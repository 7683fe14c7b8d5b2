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


@pytest.mark.parametrize("text", WESTERN)
def test_windows_1252_is_read_and_the_log_says_so(read, caplog, text):
    assert read(text.encode("cp1252")) == text
    assert "read as Windows-1252" in caplog.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_anything_else(read, caplog, encoding):
    texts = [*WESTERN, "", "🖕\n🍆💦\n$$$\n(((\n", "ÀÉÎÕÜ\nàéî", "~{ab~}", "# coding: cp1252\né", "バカ"]
    assert [read(text.encode(encoding)) for text in texts] == texts
    assert not caplog.text


def test_files_that_were_joined_lose_both_their_marks(read):
    assert read("a\r\n".encode("utf-8-sig") + "# b\r".encode("utf-8-sig")) == "a\n# b\n"


@pytest.mark.parametrize(
    "data",
    [
        "бомба и кровь".encode("cp1251"),
        "東京の雨\n赤い血の海\n".encode("cp932"),
        "山间湖泊上的晨雾\n".encode("gbk"),
        "gore\n".encode("utf-16-le"),
        "gore\n".encode("utf-16")[:-1],
        "A café in the rain\n".encode() + "A café in the sun\n".encode("cp1252"),
        b"PK\x03\x04\x14\x00\x00\x00",
    ],
)
def test_what_would_be_misread_is_refused(read, data):
    with pytest.raises(UnreadableText, match="as UTF-8"):
        read(data)
