"""A scripted model for research, honest unless it is told otherwise."""

import json
import re

from chatbot.models.backend import Abilities
from tests.servers import Say

FACTS = {
    "/hives": "A strong hive of bees holds 50,000 workers in summer.",
    "/dance": "Bees share the way to flowers by a waggle dance.",
    "/winter": "In winter bees cluster and keep the queen at 20 degrees.",
}


class Researcher:
    def __init__(self, web):
        for path, fact in FACTS.items():
            web.add(path, f"About {path[1:]}", f"{fact} More is known about this than before.")
        self.queries = ["bee hives", "bee dance"]
        self.findings = lambda honest: honest
        self.sentence = lambda honest: honest
        self.repair = lambda honest: honest
        self.outline = {"title": "Bees", "heading": "Life", "gaps": ["How do bees sleep?"]}
        self.agent = lambda request: "done"

    def __call__(self, request):
        prompt = request.last
        facts = [
            fact for _, fact in sorted((prompt.find(f), f) for f in FACTS.values() if f in prompt)
        ]
        if prompt.startswith("Plan web searches"):
            answer = {"queries": self.queries}
        elif prompt.startswith("Take notes"):
            honest = [{"source": n, "quote": fact, "text": fact} for n, fact in enumerate(facts, 1)]
            answer = {"findings": self.findings(honest)}
        elif prompt.startswith("Outline"):
            numbers = [int(n) for n in re.findall(r"(?m)^\[(\d+)\]", prompt)]
            section = {"heading": self.outline["heading"], "findings": numbers}
            answer = {
                "title": self.outline["title"],
                "sections": [section],
                "gaps": self.outline["gaps"],
            }
        elif prompt.startswith("Write an article"):
            answer = {
                "sentences": [
                    {"passage": n, "text": self.sentence(f)} for n, f in enumerate(facts, 1)
                ]
            }
        elif "was rejected because" in prompt:
            return self.repair(facts[0])
        elif "Answer Yes or No" in prompt:
            return "No" if "never" in prompt else "Yes"
        else:
            return self.agent(request)
        return Say(json.dumps(answer), chunk=500)


class SmallModel:
    """What research uses of the embedded model. It copies a sentence that is not in `rewritten`."""

    def __init__(self, rewritten, support=1, contradiction=0):
        self.rewritten, self.support, self.contradiction = rewritten, support, contradiction
        self.backend, self.prompts = self, []

    async def abilities(self):
        return Abilities(writes_at_length=False, requests_at_once=1)

    async def ask(self, prompt, longest):
        self.prompts.append(prompt)
        sentence = re.findall(r"(?m)^Sentence: (.*)", prompt)[-1]
        return self.rewritten.get(sentence, sentence)

    async def says_yes(self, question):
        self.prompts.append(question)
        return "Our aim" not in question

    async def chance_of_yes(self, question):
        self.prompts.append(question)
        if "contradict" in question:
            return self.contradiction
        return 0 if "never" in question else self.support
