"""A Jupyter notebook's cells, with the text of their outputs."""

import json
import re
from typing import Any

from chatbot.readers.markup import all_text, unread, with_shifts
from chatbot.readers.sections import Section


def read_notebook(text: str) -> list[Section]:
    sections = []
    for number, cell in enumerate(json.loads(text)["cells"], 1):
        source = "".join(cell.get("source", ""))
        if cell["cell_type"] == "code" and source.strip():
            source = f"```\n{source}\n```"
        source = re.sub(
            r"(data:image/[\w+]+;base64,|attachment:)[\w+/=.-]+", unread("a picture"), source
        )
        outputs = [f"Output:\n{_output(output)}" for output in cell.get("outputs", [])]
        sections.append(Section(f"cell {number}", "\n".join([source, *outputs])))
    return sections


def _output(output: dict[str, Any]) -> str:
    if "ename" in output:
        return f"{output['ename']}: {output['evalue']}"
    data = output.get("data", {})
    text = "".join(output.get("text") or data.get("text/plain") or "")
    has_picture = any(kind.startswith("image/") for kind in data)
    if markup := data.get("text/markdown") or data.get("text/latex"):
        text = "".join(markup)
    elif has_picture:
        text = unread("a picture")
    elif "application/json" in data:
        text = json.dumps(data["application/json"], ensure_ascii=False)
    elif "text/html" in data and re.fullmatch(r"(<.*>)?", text):  # only an object's name
        text = all_text(with_shifts("".join(data["text/html"])))
    return text.rstrip() or unread("an output that is not text")
