"""The docs' commands and example tools run, and what is generated in them is current."""

import re
import shlex
import shutil

import pytest

from chatbot.settings import NAMES
from chatbot.terminal.commands import COMMANDS
from docs.generate import PAGES, ROOT, fresh
from tests.servers import call

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(name):
    return (ROOT / name).read_text(encoding="utf-8")


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", text_of(page))


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", text_of(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


@each_page
def test_a_page_is_current_and_its_commands_and_links_work(chatbot, page):
    assert fresh(page, chatbot) == text_of(page), "run `uv run python -m docs.generate`"
    shutil.copy(ROOT / "README.md", chatbot.folder)
    shutil.copy(ROOT / "docs/scripting.md", chatbot.write("docs/scripting.md", ""))
    for line in "".join(blocks(page, "sh")).splitlines():
        if words := shlex.split(line, comments=True):
            chatbot(*words[3:])
    for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", text_of(page)):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors(target)), (link, anchor)


def test_every_setting_and_slash_command_is_documented():
    for page in (".env.example", "docs/models.md"):
        assert [name for name in NAMES if name not in text_of(page)] == []
    assert [name for name in COMMANDS if f"`{name}" not in text_of("docs/chat.md")] == []


@pytest.mark.parametrize(
    ("page", "asked", "result"),
    [
        ("tools", call("count_words", text="a b"), "2"),
        ("architecture", call("reverse", word="ab"), "ba"),
    ],
)
def test_the_example_tools(chatbot, provider, page, asked, result):
    provider.says(asked)
    file = chatbot.write("mine.py", blocks(f"docs/{page}.md", "python")[0])
    assert chatbot("chat", "--tools", file, "go").stdout == f"You said: {result}\n"


@pytest.mark.parametrize("script", blocks("docs/python.md", "python"))
def test_the_scripts_of_the_python_page(chatbot, run_script, script):
    assert run_script(chatbot.write("script.py", script)).startswith("You said: ")
