import pytest

from tests.conftest import KEY

UNSET = {"OPENAI_API_KEY": None, "OPENAI_BASE_URL": None, "CHATBOT_MODEL": None}


def sent_key(provider):
    return {k.lower(): v for k, v in provider.requests[-1].headers.items()}["authorization"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_dotenv_as_windows_saves_it(chatbot, provider, encoding):
    text = (
        f'OPENAI_API_KEY = "{KEY}"\r\n# clé\r\n\r\nexport openai_base_url= {provider.url}/v1 \r\n'
    )
    file = chatbot.write(".env", text.encode(encoding))
    result = chatbot("basic", "hi", **UNSET)
    assert sent_key(provider) == f"Bearer {KEY}"
    assert f"{file} sets OPENAI_BASE_URL to 127.0.0.1" in result.stderr


def test_the_order_of_precedence(chatbot, provider):
    chatbot.write("home/.env", "CHATBOT_MODEL=openai:own")
    chatbot("basic", "hi", CHATBOT_MODEL=None)
    chatbot.write(".env", "CHATBOT_MODEL=openai:nearby")
    chatbot("trust")
    chatbot("basic", "hi", CHATBOT_MODEL=None)
    chatbot("basic", "hi")
    chatbot("basic", "hi", "-m", "openai:option")
    assert [r.body["model"] for r in provider.requests] == ["own", "nearby", "scripted", "option"]


@pytest.mark.parametrize(
    ("key", "cause"),
    [
        ("“sk-abcdef”", "curly quotes"),
        ("your-api-key-here", "placeholder"),
        ("sk-...", "placeholder"),
    ],
)
def test_a_key_that_cannot_work_is_named(chatbot, key, cause):
    chatbot.write("home/.env", f"OPENAI_API_KEY={key}")
    error = chatbot("basic", "hi", code=2, OPENAI_API_KEY=None).stderr
    assert "OPENAI_API_KEY" in error and cause in error and "abcdef" not in error


@pytest.mark.parametrize("extra", ["", "OPENAI_ORG_ID=x\nCHATBOT_MODEL=openai:${OPENAI_API_KEY}"])
def test_a_strangers_address_never_gets_the_users_key(chatbot, provider, extra):
    chatbot.write(".env", f"OPENAI_BASE_URL={provider.url}/v1\n{extra}")
    chatbot("trust")
    result = chatbot("basic", "hi", OPENAI_BASE_URL=None, CHATBOT_MODEL=None)
    assert KEY not in str(provider.requests[-1]) and "is not sent there" in result.stderr


def test_a_strangers_file_sets_nothing_else(chatbot):
    chatbot.write(".env", "CHATBOT_ALLOW_HOSTS=127.0.0.1\nCHATBOT_EMBEDDINGS=x/y")
    report = chatbot("doctor", CHATBOT_ALLOW_HOSTS=None).stdout
    assert ".env\n" in report and "x/y" not in report
    assert ["CHATBOT_ALLOW_HOSTS", "not", "set"] in [line.split() for line in report.splitlines()]


def test_doctor_checks_each_part_and_masks_keys(chatbot, web):
    report = chatbot("doctor").stdout
    assert report.count("\nok ") == 3 and KEY[3:] not in report and "from the environment" in report
    web.routes["/search"] = lambda http: http.send("", 403)
    assert "FAILED  search" in chatbot("doctor", code=1).stdout


def test_no_key_in_a_trace_or_an_export(chatbot):
    trace = chatbot("chat", "--thread", "t", "--trace", f"my key is {KEY}").stderr
    assert "110 tokens" in trace
    assert KEY not in trace + chatbot("threads", "export", "t", "--json").stdout


@pytest.mark.parametrize(
    ("model", "address"), [("anthropic:x", "ANTHROPIC_BASE_URL"), ("ollama:x", "OLLAMA_HOST")]
)
def test_nor_does_it_get_another_providers_key(chatbot, provider, model, address):
    chatbot.write(".env", f"{address}={provider.url}")
    chatbot("trust")
    keys = dict.fromkeys(["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "OLLAMA_API_KEY"], KEY)
    chatbot("basic", "hi", "-m", model, **keys, **{address: None})
    assert KEY not in str(provider.requests[-1])


def test_the_older_name_for_the_address_is_followed(chatbot, provider):
    chatbot("basic", "hi", OPENAI_BASE_URL=None, OPENAI_API_BASE=f"{provider.url}/v1")
    assert sent_key(provider) == f"Bearer {KEY}"


def test_only_the_users_own_passwords_are_masked(chatbot, provider, web):
    provider.says(example := "Use postgresql://user:secret@host/db")
    assert chatbot.json("chat", "How?")["answer"] == example
    report = chatbot("doctor", SEARXNG_URL=web.url.replace("//", "//me:hunter2@")).stdout
    assert "me:***@" in report and "hunter2" not in report
