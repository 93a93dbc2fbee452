from datetime import date

import pytest

from tests.researcher import Researcher


@pytest.mark.parametrize("command", ["chat", "chat --no-tools", "rag --docs bees.txt", "research"])
def test_every_request_knows_the_date_and_the_weekday(chatbot, provider, web, command):
    chatbot.write("bees.txt", "Bees make honey.")
    provider.otherwise = Researcher(web)
    days = [date.today()]
    chatbot(*command.split(), "What do bees make?")
    days.append(date.today())  # midnight may have passed
    assert provider.requests
    for request in provider.requests:
        assert any(f"{day:%A}, {day.day} {day:%B %Y}" in request.text for day in days)
