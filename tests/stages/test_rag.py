import os

from tests.documents import pdf
from tests.servers import call

TRAILS = "# Trails\n\nThe park has two trails. The Heron Loop is 4 km. The Ridge Walk is 11 km.\n"


def test_answers_name_their_source_and_follow_ups_are_understood(chatbot, provider):
    chatbot.write("notes/park.md", TRAILS)
    manual = chatbot.write(
        "notes/kettle.pdf", pdf("Welcome.", "The kettle's warranty lasts 3 years.")
    )
    chatbot("docs", "add", "notes")
    provider.otherwise = "ok"
    lines = (
        "How long is the warranty?\nHow long is the first trail?\nand the second one?\nWho "
        "painted Guernica?"
    )
    result = chatbot("rag", stdin=lines)
    warranty, _, follow_up, nothing = provider.requests
    assert "[kettle.pdf, page 2]" in warranty.last and f"{manual}, page 2" in result.stderr
    assert "[park.md, Trails]" in follow_up.last and "Nothing relevant" in nothing.last
    assert "3 years" not in follow_up.text and "Heron" not in nothing.text


def test_docs_works_on_those_sources_alone(chatbot, provider):
    chatbot("docs", "add", chatbot.write("mine.txt", "The trail is closed."))
    park = chatbot.write("park.md", TRAILS)
    chatbot(
        "rag", "--docs", park, stdin="Which trails are there?\nSummarise the document please now"
    )
    assert all("Heron" in r.last and "closed" not in r.text for r in provider.requests)
    assert len(chatbot.json("docs", "list")) == 1
    assert "No text" in chatbot("rag", "--docs", chatbot.write("e.txt", ""), "x", code=1).stderr


def test_an_edited_or_deleted_file_is_never_quoted_as_it_was(chatbot, provider):
    chatbot("docs", "add", file := chatbot.write("wifi.txt", "The wifi password is otter."))
    before = file.stat()
    file.write_text("The wifi password is heron.")
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns + (os.name == "nt") * 1000))
    chatbot("rag", "What is the wifi password?")
    file.unlink()
    chatbot("rag", "What is the wifi password?")
    assert "heron" in provider.requests[0].last and "Nothing relevant" in provider.requests[1].last


def test_chat_has_the_library_as_a_tool_whose_results_do_not_pile_up(chatbot, provider):
    chatbot("docs", "add", chatbot.write("park.md", TRAILS))
    provider.says(call("search_documents", query="trails"), "Two.")
    result = chatbot("chat", "--thread", "t", stdin="Which trails?\nThanks")
    assert "Heron" in provider.requests[1].last and "park.md, Trails" in result.stderr
    assert "Heron" not in provider.requests[2].text + str(chatbot.transcript("t"))


def test_a_files_name_and_title_count_and_a_whole_question_stands_alone(chatbot, provider):
    chatbot.write("notes/todo.md", "- fix the gutter")
    chatbot.write("notes/2026-11-21.md", "Walked up a hill.")
    chatbot.write("notes/a.md", "# Dal\n\nServes four.\n\n## Method\n\nTwenty minutes.")
    chatbot.write("notes/plan.md", "Chen owns the search rewrite, due in March.")
    chatbot("docs", "add", "notes")
    asked = {
        "What is left on my todo list?": "gutter",
        "What did I do on 21 November?": "hill",
        "What is the method for dal?": "Twenty",
        "Who owns the search rewrite and when is it due?": "Chen",
    }
    provider.otherwise = "ok"
    chatbot("rag", stdin="\n".join([*asked, "OK, thanks!"]))
    *found, thanks = (request.last for request in provider.requests)
    assert all(word in text for word, text in zip(asked.values(), found, strict=True))
    assert "Twenty" not in found[-1] and thanks == "OK, thanks!"
