from pathlib import Path

from tools.references import generated

for name, text in generated().items():
    (Path(__file__).parents[2] / name).write_text(text)
