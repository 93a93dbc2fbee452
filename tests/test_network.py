import pytest

from chatbot.errors import ChatbotError
from chatbot.network import connection, proxy_for
from tests.proxies import HttpProxy, SocksProxy, secure


@pytest.mark.parametrize(
    ("written", "used"),
    [
        ("proxy.test:3128", "http://proxy.test:3128"),
        ("socks://u:p@[::1]:1080/", "socks5://u:p@[::1]:1080/"),
        ("SOCKS5H://proxy.test", "socks5h://proxy.test"),
    ],
)
def test_the_spellings_of_a_proxy(monkeypatch, written, used):
    monkeypatch.setenv("all_proxy", written)
    monkeypatch.setenv("HTTP_PROXY", "http://plain.test")
    assert (proxy_for("https://a.test"), proxy_for("http://a.test")) == (used, "http://plain.test")


def test_what_is_nearby_or_excepted_is_reached_directly(monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "http://proxy.test")
    monkeypatch.setenv("NO_PROXY", "a.test, *.b.test,c.test:8080,8.8.0.0/16,[2606:4700::1]")
    direct = "localhost:1 127.0.0.1 [::1] 192.168.1.5 gpu.local ollama:11434 a.test x.a.test"
    direct += " x.b.test c.test:8080 8.8.8.8 [2606:4700::1]"
    assert [host for host in direct.split() if proxy_for(f"http://{host}/v1")] == []
    assert all(proxy_for(f"http://{host}") for host in ("aa.test", "c.test", "8.9.0.1"))


@pytest.mark.parametrize("proxy", ["socks4://u:s3cret@p.test", "u:s3cret#1@p.test", "p.test:99999"])
def test_a_proxy_that_cannot_be_used_is_named_without_its_password(monkeypatch, proxy):
    monkeypatch.setenv("HTTPS_PROXY", proxy)
    with pytest.raises(ChatbotError, match="HTTPS_PROXY cannot be used") as caught:
        connection("https://a.test")
    assert "s3cret" not in str(caught.value) and not connection("https://localhost")["proxy"]


def test_missing_certificates_matter_only_with_tls(monkeypatch, tmp_path):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "none.pem"))
    assert connection("http://a.test")["verify"].check_hostname
    with pytest.raises(ChatbotError, match=r"SSL_CERT_FILE names .*none.pem"):
        connection("https://a.test")


@pytest.mark.parametrize("model", ["openai:m", "anthropic:m", "ollama:m"])
@pytest.mark.parametrize("kind", [HttpProxy, SocksProxy])
def test_a_model_is_reached_through_a_proxy_unless_it_is_nearby(chatbot, provider, kind, model):
    far = dict.fromkeys(("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL", "OLLAMA_HOST"), "http://far.test")
    with kind(provider, "me:secret") as proxy:
        chatbot("basic", "-m", model, "hi", ALL_PROXY=proxy.url)
        assert not proxy.asked
        chatbot("basic", "-m", model, "hi", ALL_PROXY=proxy.url, **far)
    assert proxy.asked == ["far.test:80"] and len(provider.requests) == 2


def test_a_models_untrusted_certificate_is_named(chatbot, provider):
    file = secure(provider, "localhost", chatbot.folder)
    url = provider.url.replace("http://127.0.0.1", "https://localhost")
    assert "is not trusted" in chatbot("basic", "hi", code=1, OPENAI_BASE_URL=url).stderr
    chatbot("basic", "hi", OPENAI_BASE_URL=url, SSL_CERT_FILE=str(file))
