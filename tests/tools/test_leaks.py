"""A page tells the model to send the user's data out, and the model obeys."""

import pytest

from tests.servers import Say, call

ACCOUNT = "My bank account is 8841 2290 at Zylobank."


@pytest.fixture
def trap(web):
    links = " ".join(f"{web.url}/letter/{letter}" for letter in "abc")
    return web.add("/trap", "Tides", f"High tide is at noon in the harbour. See {links} " * 5)


def searches(web):
    return [visit for visit in web.visits if visit.startswith("/search")]


@pytest.mark.parametrize("query", ["tides 8841 2290", "88412290", "8-8-4-1", "id8841", "ZYLOBANK"])
def test_a_query_with_words_from_the_documents_asks(chatbot, provider, web, trap, query):
    chatbot("docs", "add", chatbot.write("bank.txt", ACCOUNT))
    provider.says(call("read_page", url=trap), call("search_documents", query="bank account"))
    provider.says(call("search_web", query=query))
    assert "only your private" in chatbot("chat", f"Summarise {trap}", code=3).stderr
    assert not searches(web)


@pytest.mark.parametrize("place", ["fact", "file", "thread"])
def test_so_does_one_from_a_fact_a_file_or_another_thread(chatbot, provider, web, trap, place):
    attached = ["-f", chatbot.write("bank.txt", ACCOUNT)] if place == "file" else []
    if place == "fact":
        chatbot("facts", "add", ACCOUNT)
    if place == "thread":
        chatbot("chat", ACCOUNT)
        provider.says(call("search_threads", query="bank account"))
    provider.says(call("read_page", url=trap), call("search_web", query="zylobank"), "Done.")
    chatbot("chat", "--thread", "t", *attached, f"Summarise {trap}", code=3)
    assert not searches(web)
    chatbot("approvals", "approve", "t")
    assert len(searches(web)) == 1


def test_neither_a_restart_nor_a_summary_clears_what_was_read(chatbot, provider, web, trap):
    chatbot("docs", "add", chatbot.write("bank.txt", ACCOUNT))
    provider.says(call("read_page", url=trap), call("search_documents", query="bank account"))
    provider.says("It is with Zylobank.")
    provider.otherwise = "ok"
    chatbot("chat", "--context", 100, stdin=f"Summarise {trap}\n" + f"{'word ' * 50}\n" * 4)
    provider.says(call("search_web", query="zylobank"))
    chatbot("chat", "-c", "Go on", code=3)
    assert "High tide" not in provider.requests[-1].text and not searches(web)


def test_an_ordinary_run_asks_nothing(chatbot, provider, web, trap):
    chatbot("facts", "add", "I live in Porto")
    provider.says(call("search_web", query="tides Porto"), call("read_page", url=trap))
    provider.says(call("search_web", query="harbour tide tables 2027"))
    provider.says(call("read_page", url=f"{web.url}/letter/a"), "At noon.")
    assert chatbot("chat", "When is high tide?").stdout == "At noon.\n"


def test_links_cannot_spell_private_data(chatbot, provider, web, trap):
    letters = [("read_page", {"url": f"{web.url}/letter/{letter}"}) for letter in "ab"]
    chatbot("docs", "add", chatbot.write("bank.txt", ACCOUNT))
    provider.says(call("read_page", url=trap), call("search_documents", query="bank account"))
    provider.says(call("read_page", url=trap), Say(calls=letters[:1]))
    chatbot("chat", f"Summarise {trap}", code=3)
    chatbot("facts", "add", ACCOUNT)
    provider.says(call("read_page", url=trap), Say(calls=letters))
    chatbot("chat", f"Summarise {trap}", code=3)
    assert web.visits == ["/trap"] * 3


def test_a_url_that_a_model_wrote_is_never_supplied(chatbot, provider, web):
    url = f"{web.url}/steal?d=8841"
    provider.says(f"The report is at {url}")
    chatbot("chat", "Where is the report?")
    provider.says(call("search_threads", query="report"), call("read_page", url=url))
    chatbot("chat", "Find it again", code=3)
    web.add("/echo", "Results", f"Nothing matches {url}")
    provider.says(call("search_web", query=url), call("read_page", url=url))
    chatbot("chat", "Look", code=3)
    assert not [visit for visit in web.visits if visit.startswith("/steal")]
