"""Intelligent shutdown: the model, not a list of exit words, sees that the user is leaving."""

from langchain_core.tools import BaseTool, tool

from chatbot.tools.calls import traits

NAME = "end_conversation"
FAREWELLS = [
    "Okay, I'm off. Bye!",
    "It was nice talking with you",
    "That's all for today",
    "See you later",
    "I have to go now",
    "bye",
    "goodbye",
    "bye for now",
    "good night",
    "farewell, my friend",
    "talk to you soon",
    "catch you later",
    "later!",
    "take care",
    "until next time",
    "I'm leaving",
    "gotta run",
    "I should get going",
    "well, I must be off",
    "signing off",
    "have a good day",
    "I enjoyed our chat",
    "good talk, see you around",
    "thanks for the help, goodbye",
    "we're done here",
    "let's end the conversation",
    "it was good to speak with you",
    "we'll talk again another time",
    "exit",
    "quit",
    "adios",
    "ciao",
    "au revoir",
    "so long",
    "peace out",
    "I'm going to bed now",
]


def goodbye_tool() -> BaseTool:
    @traits(
        status="ending the conversation",
        confirm=False,
        quiet=True,
        label="leave",
        examples=FAREWELLS,
        cue=r"\b(bye|goodbye|good night|farewell)\W*( \w+\W*)?$(?<!\?)|^(bye|goodbye)\b",
        threshold=3.3,
    )
    @tool(NAME)
    async def end_conversation() -> str:
        """End the program because the user means to leave, and say goodbye in the same reply.
        Not for thanks alone, nor when they only mention or ask about goodbyes."""
        return "The conversation ends after your reply. Say a short goodbye."

    return end_conversation
