import asyncio
import json
import signal
import threading

import pytest
from langgraph.graph import START, StateGraph

from chatbot.models.embeddings import embedder_for
from chatbot.settings import Settings
from chatbot.stages.research.check import problem
from chatbot.stages.research.gather import excerpt
from chatbot.stages.research.quotes import best_quotes
from chatbot.stages.research.small_writer import SmallWriter
from chatbot.stages.research.state import GAP, Research
from chatbot.stages.research.writing import Writing
from tests.conftest import wait_for
from tests.researcher import FACTS, Researcher, SmallModel
from tests.servers import Say, call


@pytest.fixture
def model(provider, web):
    provider.otherwise = Researcher(web)
    return provider.otherwise


def prompts(provider, start):
    return [request.last for request in provider.requests if request.last.startswith(start)]


def test_an_honest_models_claims_all_survive_and_nothing_is_fetched_twice(
    chatbot, model, web, protocol
):
    report = chatbot.json("research", "bees", "-o", "bees.md")
    expected = {(fact, web.url + path) for path, fact in FACTS.items()}
    assert {(claim["text"], claim["url"]) for claim in report["claims"]} == expected
    assert report["gaps"] == ["How do bees sleep?"] and len(report["sources"]) == 3
    assert (chatbot.folder / "bees.md").read_text(encoding="utf-8") == report["article"] + "\n"
    for part in (
        "## Life",
        "summer. [1]",
        "## What could not be established",
        f"1. About hives <{web.url}/hives>",
    ):
        assert part in report["article"]
    assert len(web.visits) == len(set(web.visits)) == 5


@pytest.mark.parametrize("quick", [[], ["--quick"]])
def test_nothing_invented_reaches_the_output(chatbot, model, quick):
    invented = [
        {"source": 1, "quote": "Bees can count to 777 with ease.", "text": "Bees count to 777."},
        {"source": 9, "quote": FACTS["/dance"], "text": "See https://fake.test/a"},
    ]
    model.findings = lambda honest: honest + invented
    model.sentence = lambda honest: (
        honest.replace("50,000", "777")
        .replace("dance", "dance, see https://fake.test")
        .replace("cluster", "never cluster")
    )
    model.repair = lambda honest: honest if "hive" in honest else model.sentence(honest) + "!"
    model.outline = {
        "title": "777 facts",
        "heading": "www.fake.test",
        "gaps": ["See https://fake.test"],
    }
    result = chatbot("research", "bees", "--json", *quick)
    assert not any(lie in result.stdout + result.stderr for lie in ("777", "fake.test", "never"))
    report = json.loads(result.stdout)
    assert [claim["text"] for claim in report["claims"]] == [FACTS["/hives"]]
    assert "1 of them repaired. Claims removed: 4." in report["article"]


@pytest.mark.parametrize(
    ("text", "quote", "cause"),
    [
        ("Sales rose by 125% in 2 years.", "Sales rose by 125% in  two years", None),
        ("Sales rose 25% in two years.", "25% in two years, to 1,200 units", "not in the source"),
        ("Sales rose to 1200 units.", "in two years, to 1,200 units", None),
        ("Sales rose to 1.2 million units.", "in two years, to 1,200 units", "number"),
        ("Sales rose in three years.", "Sales rose by 125% in two years", "number"),
        ("Sales of the B2 rose.", "Sales rose by 125% in two years", None),
        ("Sales rose to USD777.", "Sales rose by 125% in two years", "number"),
        ("Penguins nest on rocks.", "Sales rose by 125% in two years", "not about"),
        ("Sales rose.", "Sales", "not in the source"),
    ],
)
def test_the_mechanical_check(text, quote, cause):
    source = {"url": "u", "title": "", "text": "Sales rose by 125% in two years, to 1,200 units."}
    found = problem({"text": text, "url": "u", "quote": quote}, [source])
    assert cause in found if cause else found is None
    assert "not read" in problem({"text": text, "url": "other", "quote": quote}, [source])


@pytest.mark.parametrize("quick", [[], ["--quick"]])
def test_with_no_sources_there_is_no_article(chatbot, model, web, quick):
    web.routes["/search"] = lambda http: http.send("", 429)
    result = chatbot("research", "bees", "-o", "bees.md", *quick, code=1)
    assert "no article" in result.stderr and "rate-limiting" in result.stderr
    assert "Resume" not in result.stderr
    assert not result.stdout and not (chatbot.folder / "bees.md").exists()


def test_pages_are_read_together_and_one_may_fail(chatbot, model, web):
    together = threading.Barrier(2, timeout=10)
    for path, status in (("/hives", 200), ("/dance", 500)):
        page = f"<p>{FACTS[path]}</p>"
        web.routes[path] = lambda http, p=page, s=status: (
            together.wait(),
            http.send(p, s, "text/html"),
        )
    report = chatbot.json("research", "bees")
    assert len(report["claims"]) == 2 and "1 of the searches and pages failed" in report["gaps"][-1]


def test_the_library_is_a_source(chatbot, model, web):
    chatbot("docs", "add", notes := chatbot.write("bees.txt", FACTS["/hives"]))
    report = chatbot.json("research", "bees", "--library", "--no-web")
    assert [claim["url"] for claim in report["claims"]] == [str(notes)] and not web.visits


def test_a_spent_budget_stops_the_run_and_it_can_go_on(chatbot, model):
    assert "budget" in chatbot("research", "bees", "--budget", 300, code=1).stderr
    assert len(chatbot.json("research", "-c")["claims"]) == 3


def test_review_before_writing(chatbot, provider, model):
    paused = chatbot(
        "research",
        "bees",
        "--thread",
        "r",
        "--review",
        "review_before_writing",
        "-o",
        "a.md",
        code=3,
    )
    assert FACTS["/dance"] in paused.stderr and not prompts(provider, "Write")
    chatbot("approvals", "reject", "r", "--reason", "add wasps", code=3)
    assert "add wasps" in prompts(provider, "Plan")[-1]
    chatbot("approvals", "approve", "r")
    assert FACTS["/dance"] in (chatbot.folder / "a.md").read_text(encoding="utf-8")


def test_review_at_each_stage(chatbot, provider, model, web):
    each = ["--review", "review_at_each_stage", "--max-iterations", 1, "--yes"]
    assert "bee hives" in chatbot("research", "bees", "--thread", "r", *each, code=3).stderr
    model.queries = ["honey"]
    assert "honey" in chatbot("approvals", "reject", "r", "--reason", "sweeter", code=3).stderr
    assert "sweeter" in prompts(provider, "Plan")[-1] and not web.visits
    assert "review the findings" in chatbot("approvals", "approve", "r", code=3).stderr
    assert "review the article" in chatbot("approvals", "approve", "r", code=3).stderr
    chatbot("approvals", "reject", "r", "--reason", "plainer", code=3)
    assert "plainer" in prompts(provider, "Write")[-1]
    assert chatbot("approvals", "approve", "r").stdout.startswith("# Bees")


def test_a_killed_run_goes_on_where_it_was(chatbot, provider, model, web):
    provider.otherwise = lambda r: Say("{", stall=30) if r.last.startswith("Outline") else model(r)
    process = chatbot.start("research", "bees")
    wait_for(lambda: prompts(provider, "Outline"))
    process.kill()
    process.communicate()
    provider.otherwise, visits, plans = model, len(web.visits), prompts(provider, "Plan")
    assert len(chatbot.json("research", "-c")["claims"]) == 3
    assert len(web.visits) == visits and prompts(provider, "Plan") == plans


def test_quick_has_a_circuit_breaker(chatbot, model, web):
    model.agent = lambda request: call("search_web", query=f"bees {len(request.turns)}")
    assert len(chatbot.json("research", "bees", "--quick")["claims"]) == 3
    assert sum(visit.startswith("/search") for visit in web.visits) == 5


def test_quick_can_pause_before_each_call(chatbot, model, web):
    chatbot("research", "bees", "--quick", "--confirm-tools", "--thread", "r", code=3)
    assert not web.visits
    assert (
        chatbot("approvals", "approve", "r", code=3).stderr.count("Waiting for approval: read_page")
        == 3
    )
    assert FACTS["/dance"] in chatbot("approvals", "approve", "r").stdout


def test_the_librarys_text_is_kept_from_the_planner_of_web_queries(chatbot, provider, model, web):
    chatbot("docs", "add", chatbot.write("bees.txt", FACTS["/hives"]))
    del web.pages["/hives"]
    report = chatbot.json("research", "bees", "--library")
    assert FACTS["/hives"] in [claim["text"] for claim in report["claims"]]
    assert "waggle" in prompts(provider, "Plan")[-1]
    assert "50,000" not in "".join(prompts(provider, "Plan"))


def test_a_resumed_run_keeps_its_options(chatbot, provider, model, web):
    chatbot("docs", "add", chatbot.write("bees.txt", FACTS["/hives"]))
    provider.says(Say("{", stall=30))
    process = chatbot.start("research", "bees", "--library", "--no-web", "-o", "a.md")
    wait_for(lambda: provider.requests)
    process.send_signal(signal.SIGINT)
    chatbot(*process.communicate()[1].decode().partition("Resume with: chatbot")[2].split())
    assert not web.visits and "50,000" in (chatbot.folder / "a.md").read_text(encoding="utf-8")
    assert "--force" in chatbot("research", "wasps", "-o", "a.md", code=2).stderr


FIRES = "More than 100 fires are still burning across New South Wales."
CHIEF = "Ann Lee leads the service."
SAID = '"The fires in New South Wales will burn for weeks," she said.'
NAMED = "Ann Lee said that the fires in New South Wales will burn for weeks."


@pytest.fixture
def embedder(monkeypatch, tmp_path):
    monkeypatch.setenv("CHATBOT_HOME", str(tmp_path))
    return embedder_for(Settings())


def pages(*texts, query="fires in New South Wales"):
    return [
        {"url": f"http://a.test/{number}", "title": "News", "text": text, "query": query}
        for number, text in enumerate(texts)
    ]


def report_by(small, embedder, sources, **state):
    writing, graph = Writing(small, embedder), StateGraph(Research)
    graph.add_node(writing.analyze_results)
    writing.add_to(graph, then="complete")
    graph.add_node(writing.complete)
    graph.add_edge(START, "analyze_results")
    graph.add_edge("analyze_results", "synthesize")
    state |= {"topic": sources[0]["query"], "sources": sources}
    return asyncio.run(graph.compile().ainvoke(state))["report"]


def test_a_small_model_writes_and_checks_a_sentence_with_the_same_context(embedder):
    small = SmallModel({SAID: NAMED})
    [claim] = report_by(small, embedder, pages(f"Hello. It is hot.\n\n{CHIEF} {SAID}"))["claims"]
    assert (claim["text"], claim["quote"]) == (NAMED, SAID)
    _, written, *checked = small.prompts
    assert checked and all(f"News It is hot. {CHIEF}" in p for p in [written, *checked])


def test_a_rewriting_that_fails_is_not_replaced_by_a_nameless_quote(embedder):
    small = SmallModel({SAID: NAMED.replace("will", "will never")})
    article = report_by(small, embedder, pages(FIRES, f"{CHIEF} {SAID}"))["article"]
    assert FIRES in article and "said" not in article and "Claims removed: 1." in article


def test_a_finding_on_several_pages_is_told_once(embedder):
    again = "Across New South Wales, more than 100 fires continue to burn."
    earlier = {"text": again, "url": "http://a.test/0", "quote": again}
    sources = pages(again, FIRES, f"Firefighters say that m{FIRES[1:]}", f"{CHIEF} {SAID}")
    small = SmallModel({SAID: NAMED})
    report = report_by(small, embedder, sources, findings=[earlier], analysed=1)
    assert [claim["text"] for claim in report["claims"]] == [again, NAMED]


def test_different_findings_in_a_script_that_the_embedder_lacks_are_kept(embedder):
    first = "Лесные пожары в Австралии уничтожили больше ста домов."
    second = "Лесные пожары в Австралии потушат только через месяц."
    quotes = best_quotes(embedder, "лесные пожары", pages(first, second, first, query="пожары"))
    assert sorted(quote["text"] for quote in quotes) == sorted([first, second])


def test_what_a_small_model_calls_no_finding_is_left_out(embedder):
    aim = "Our aim is to count the homes that the fires in New South Wales destroy."
    claims = report_by(SmallModel({}), embedder, pages(f"{aim} {FIRES}"))["claims"]
    assert [claim["text"] for claim in claims] == [FIRES]


def test_a_pages_markup_does_not_reach_the_article(embedder):
    page = r"- **More than 100 fires** are _still_ burning across New South Wales[3]\."
    assert f"\n{FIRES} [1]\n" in report_by(SmallModel({}), embedder, pages(page))["article"]


def test_context_does_not_reach_over_a_part_of_the_page_that_was_left_out(embedder):
    fires = [f"The fires grew on day {n}." for n in range(150)]
    cricket = [f"Cricket was played on day {n}." for n in range(300)]
    assert GAP in excerpt(" ".join([*fires[:75], *cricket, *fires[75:]]), "fires")
    quotes = best_quotes(embedder, "fires in New South Wales", pages(f"{CHIEF}\n\n{GAP}\n\n{SAID}"))
    assert [quote["context"] for quote in quotes if quote["quote"] == SAID] == [""]


@pytest.mark.parametrize(
    ("support", "contradiction", "holds"),
    [(0.99, 0.02, True), (0.8, 0.02, False), (0.99, 0.3, False)],
)
def test_a_small_model_must_be_sure_of_a_claim(embedder, support, contradiction, holds):
    small = SmallModel({}, support, contradiction)
    assert asyncio.run(SmallWriter(small, embedder).supports(FIRES, FIRES)) is holds
