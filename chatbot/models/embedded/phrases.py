"""The example messages and patterns from which the router knows each built-in tool."""

from typing import Any

from chatbot.text import URL

# The model is shown these; the rest serve for similarity alone.
SHOWN = [
    "Hello there!",
    "Thanks, that helps",
    "How do you say goodbye in German?",
    "What is the capital of Peru?",
    "Write a haiku about rain",
    "How are you today?",
    "I'm tired today",
    "What is my name?",
    "Explain how vaccines work",
    "I need to book a table for two",
    "No, cancel that",
    "Stop, that is too long",
    "Switch off the radio",
    "What's 12 times 7?",
    "I am looking for a soup recipe",
]
ORDINARY = [
    "hi",
    "hey, what's up?",
    "good morning",
    "good evening",
    "nice to meet you",
    "how have you been?",
    "how is your day going?",
    "hola",
    "thank you so much",
    "thanks for your help",
    "I appreciate it",
    "you've been very helpful",
    "ok",
    "yes",
    "no",
    "maybe",
    "that's right",
    "that's wrong",
    "never mind",
    "close the file",
    "please stop",
    "quit doing that",
    "be quiet for a moment",
    "stop talking like that",
    "exit this mode",
    "unpair my headphones from the phone",
    "close my bank account",
    "remind me about it later",
    "phone my brother",
    "send a message to say I'll be late",
    "talk to me in another language",
    "log me out of that site",
    "shut down my subscription",
    "thanks, that's what I needed",
    "turn off the lights",
    "cancel my subscription",
    "abort the task",
    "disconnect the speaker",
    "I'm happy",
    "merci",
    "I'm very grateful",
    "stop that",
    "go on",
    "say that again",
    "tell me more",
    "speak more slowly",
    "tell me a joke",
    "who are you?",
    "what can you do?",
    "what should I call you?",
    "Translate 'see you later' into Italian",
    "Write a farewell note to a colleague",
    "What does ciao mean?",
    "How do I exit vim?",
    "How do I quit smoking?",
    "What did I just say?",
    "What did I tell you earlier?",
    "Where do I live?",
    "What is my dog called?",
    "Summarise our conversation",
    "Summarise this text",
    "What should I cook tonight?",
    "How long do I boil an egg?",
    "Give me three tips for sleeping better",
    "Recommend a good novel",
    "Who wrote Hamlet?",
    "When did the Second World War end?",
    "Why is the sky blue?",
    "How many grams are in an ounce?",
    "What does ubiquitous mean?",
    "How do you spell necessary?",
    "Write a Python function that sorts a list",
    "What is the difference between a list and a tuple?",
    "What day is it?",
    "Set a timer for ten minutes",
    "Remind me to call the dentist",
    "Add milk to my shopping list",
    "Play some music",
    "What's on my calendar?",
    "What is my account balance?",
    "I have a question",
    "I have a problem with my card",
    "I have to pay a bill",
    "My car is making a noise",
    "My code is not working",
    "I'm not sure",
    "I'm bored",
    "I'm fine, thanks",
    "I'm hungry",
    "I'm trying to fix my bike",
    "I'm going to Rome next week",
    "I like that idea",
    "I'd like to change a setting",
    "I want to know how taxes work",
]
SEARCHES = [
    "Who won the match last night?",
    "Search the web for reviews of electric bikes",
    "What is the latest version of Firefox?",
    "Will it rain in Lisbon tomorrow?",
    "Look up the opening hours of the Louvre",
    "What's in the news today?",
    "How much does a bitcoin cost right now?",
    "Find out online who runs that company",
    "Google the population of Lagos",
    "Who is the current prime minister of Japan?",
    "Any recent developments in fusion power?",
    "Search for the release date of the next Zelda game",
    "Can you check the internet for train strikes this week?",
    "What's the weather like in Toronto?",
    "What is today's exchange rate of the yen?",
]


FACTS = [
    "I am allergic to peanuts",
    "My name is Priya",
    "I live in Porto",
    "Remember that I prefer metric units",
    "I am vegan",
    "I work as a nurse",
    "I have two daughters",
    "My dog is called Biscuit",
    "I moved to Denver last month",
    "I'm 34 years old",
    "My favourite colour is green",
    "I don't drink alcohol",
    "I love jazz",
    "I hate cilantro",
    "I'm a software engineer",
    "My wife's name is Ana",
    "I speak Spanish and Dutch",
    "I am no longer a student",
    "My birthday is on 3 May",
    "I eat meat again",
    "I play the cello",
    "I use Linux",
]
# A sentence in which the user states something about themselves.
STATEMENT = (
    r"(?:^|[.!?,:] |\b(?:that|remember|actually|and|but) )("
    r"(?:I(?:'m|’m| am|'ve| have| was born| grew up|(?: \w+ly| also| now| don't| do not| never"
    r"| no longer)? (?:live|moved|work|study|teach|like|love|hate|prefer|eat|drink|speak|play"
    r"|use|own|drive))|my [\w' ]{2,30}? (?:is|are)|call me) [^.!?]+)(?:[.!]|$)"
)
RECALLS = [
    "What did we discuss last week about my thesis?",
    "In another chat you recommended a book. Which one?",
    "Search our past conversations for the pasta recipe",
    "What did I tell you yesterday about the trip?",
    "Remind me what we decided in our previous conversation",
    "What did you advise in our earlier conversation?",
    "Did we ever talk about mortgages before?",
]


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


LOOKUPS = [
    "What do my notes say about it?",
    "Search my documents for the warranty period",
    "According to the report, how many people took part?",
    "Find the notice period in my contract",
    "What does the PDF say about installation?",
    "Look in my files for the meeting minutes",
    "Is there anything in my library on sourdough?",
    "What does the manual say about cleaning?",
]


ORDER_ID = (
    r"\b(?!(?:rs|inr|usd|eur)\W?\d)([a-z]{1,6}-?\d{3,}[\w-]*)|order (?:number |no\.? "
    r"|id )?#?(\d{3,})"
)
AMOUNT = (
    r"((?:\b(?:rs\.?|inr|usd|eur)|[₹$€£]) ?-?\d[\d,]*(?:\.\d+)?)"
    r"|\brefund(?: me| of)? (-?\d[\d,]*(?:\.\d+)?)"
    r"|(?<![\w-])(-?\d[\d,]*(?:\.\d+)?) ?(?:rupees|rs\b|back)"
)
WHICH_ORDER = "What is the order number?"
STATUSES = [
    "Where is my order ORD-2041?",
    "How much did I pay for it?",
    "Has AB-7783 been delivered?",
    "What is the status of order ORD-5512?",
    "Can you check on my order?",
    "What did that order cost?",
    "And what about ORD-9001?",
    "My order number is ORD-3310",
    "Has my refund been paid yet?",
    "When will my parcel arrive?",
]
REFUNDS = [
    "I want a refund for ORD-2041",
    "It arrived broken. Give me my money back",
    "Please refund Rs 300 on order AB-7783",
    "Refund it",
    "I'd like to return this and be reimbursed",
    "Can I get a partial refund of 200 rupees?",
    "Issue the refund now",
]
POLICIES = [
    "What is your refund policy?",
    "How many days do I have to return something?",
    "How long does a refund take?",
    "Who pays for return shipping?",
    "Can gift cards be refunded?",
    "Can I cancel an order before it ships?",
    "Do you offer exchanges?",
    "What if an item arrives damaged?",
]


HINTS: dict[str, dict[str, Any]] = {
    "search_web": {
        "label": ("search"),
        "examples": (SEARCHES),
        "patterns": (
            {
                "query": r"^(?:(?:please|can you|could you) )*(?:(?:search|look up|google)"
                r"(?: the web| online| the internet)?(?: for|:)? )?(.+)"
            }
        ),
        "cue": (
            r"\b(search (the|for|online)|look (it )?up|google|online|latest|newest|news)\b"
            r"|\bwho won\b|^(wh|how m|is |are )(?!.*\b(I|my|you)\b).*\b(today|tomorrow|now"
            r"|current\w*|this \w+|20[2-9]\d)\b"
        ),
        "threshold": (2.0),
    },
    "read_page": {
        "patterns": (
            {"url": rf"^(?!.*(?:\b(?:not|never|without)\b|n['’]t\b)).*?(?<!\S)({URL.pattern})"}
        ),
        "threshold": (float("-inf")),
    },
    "remember_fact": {
        "label": ("remember"),
        "examples": (FACTS),
        "patterns": ({"fact": STATEMENT}),
        "cue": (
            r"^(I (\w+ )?(live|moved|work|prefer)|my (\w+'s name|name|favou?rite)"
            r"|my \w+ is (called|named)|(please )?remember (that|my|I))\b"
        ),
        "judged_by": ("fact"),
        "threshold": (1.5),
    },
    "forget_fact": {
        "patterns": ({"fact": r"(?:^|[.!,] |please )forget (?:that |about )?((?:I|my)\b[^.!?]+)"}),
        "threshold": (float("-inf")),
    },
    "search_threads": {
        "label": ("history"),
        "examples": (RECALLS),
        "patterns": ({"query": "(.+)"}),
        "cue": (
            r"\b(earlier|previous|past|last|other|another) (chat|conversation|thread|time)s?\b"
        ),
        "threshold": (1.0),
    },
    "end_conversation": {
        "label": ("leave"),
        "examples": (FAREWELLS),
        "cue": (r"\b(bye|goodbye|good night|farewell)\W*( \w+\W*)?$(?<!\?)|^(bye|goodbye)\b"),
        "threshold": (3.3),
    },
    "search_documents": {
        "label": ("documents"),
        "examples": (LOOKUPS),
        "patterns": ({"query": "(.+)"}),
        "cue": (r"\b(my|the) (notes?|docs|documents?|files?|library|pdf|paper|report|manual)\b"),
        "threshold": (1.0),
    },
    "get_order_status": {
        "label": ("status"),
        "examples": (STATUSES),
        "patterns": ({"order_id": ORDER_ID}),
        "asks": (WHICH_ORDER),
        "cue": (ORDER_ID),
        "threshold": (0.0),
    },
    "issue_refund": {
        "label": ("refund"),
        "examples": (REFUNDS),
        "patterns": ({"order_id": ORDER_ID, "amount": AMOUNT}),
        "asks": (WHICH_ORDER),
        "cue": (r"^(?!(how|what|when|who|has|was)\b).*(refund|money back|reimburs)"),
        "threshold": (1.0),
    },
    "search_policy": {
        "label": ("policy"),
        "examples": (POLICIES),
        "patterns": ({"query": "(.+)"}),
        "cue": (
            r"\bpolicy\b|^(how|what|who|can|do|are|is)\b(?!.*\d{3}).*\b(refund|return|exchang)"
        ),
        "threshold": (0.0),
    },
}
