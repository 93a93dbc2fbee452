import json
import signal
import threading

import pytest

from chatbot.models.embeddings import embedder_for
from chatbot.settings import Settings
from chatbot.stages.research.check import problem
from chatbot.stages.research.quotes import best_quotes
from tests.conftest import wait_for
from tests.researcher import FACTS, Researcher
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


def test_without_a_model_only_pages_on_the_whole_topic_are_quoted(monkeypatch, tmp_path):
    monkeypatch.setenv("CHATBOT_HOME", str(tmp_path))
    texts = {
        "both": "A night of sleep after learning improves the memory of new words.",
        "half": "Poor sleep is linked to a higher risk of diabetes in older adults.",
    }
    sources = [{"url": url, "title": "", "text": t, "query": "sleep"} for url, t in texts.items()]
    embedder = embedder_for(Settings())
    assert [c["url"] for c in best_quotes(embedder, "sleep and memory", sources)] == ["both"]
    assert best_quotes(embedder, "sleep and memory", sources[1:]) == []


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
