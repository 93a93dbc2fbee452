"""A formula as Unicode, if all of it can be said that way with the same meaning."""

import re
import unicodedata
from collections import deque
from contextlib import suppress

_NAMED = """
    times × cdot · div ÷ pm ± mp ∓ ast ∗ circ ∘ oplus ⊕ otimes ⊗ le ≤ leq ≤ ge ≥ geq ≥ ne ≠ neq ≠
    lt < gt > ll ≪ gg ≫ approx ≈ sim ∼ simeq ≃ cong ≅ equiv ≡ propto ∝ in ∈ notin ∉ subset ⊂
    subseteq ⊆ supset ⊃ supseteq ⊇ cup ∪ cap ∩ setminus ∖ emptyset ∅ varnothing ∅ forall ∀ exists ∃
    neg ¬ lnot ¬ land ∧ wedge ∧ lor ∨ vee ∨ to → rightarrow → leftarrow ← gets ← leftrightarrow ↔
    Rightarrow ⇒ Leftarrow ⇐ Leftrightarrow ⇔ implies ⇒ iff ⇔ mapsto ↦ sum ∑ prod ∏ int ∫ iint ∬
    oint ∮ partial ∂ nabla ∇ infty ∞ hbar ℏ ell ℓ angle ∠ perp ⊥ parallel ∥ top ⊤ mid | prime ′
    dots … ldots … cdots ⋯ langle ⟨ rangle ⟩ lfloor ⌊ rfloor ⌋ lceil ⌈ rceil ⌉ therefore ∴ | ‖
    alpha α beta β gamma γ delta δ epsilon ϵ varepsilon ε zeta ζ eta η theta θ iota ι kappa κ
    lambda λ mu μ nu ν xi ξ pi π rho ρ sigma σ tau τ upsilon υ phi ϕ varphi φ chi χ psi ψ omega ω
    Gamma Γ Delta Δ Theta Θ Lambda Λ Xi Ξ Pi Π Sigma Σ Phi Φ Psi Ψ Omega Ω
    { { } } % % $ $ & & # # _ _""".split()  # noqa: SIM905
_SYMBOLS = {
    **dict(zip(_NAMED[::2], _NAMED[1::2], strict=True)),
    **dict.fromkeys([",", ";", ":", " ", "quad", "qquad"], " "),
    **dict.fromkeys(["!", "left", "right", "big", "Big", "displaystyle", "limits"], ""),
}
_FUNCTION = re.compile(r"(?:arc)?(?:sin|cos|tan|cot|sec|csc)h?|ln|log|exp|lim|max|min|det|gcd")
_ACCENTS = {"hat": "\u0302", "tilde": "\u0303", "bar": "\u0304", "dot": "\u0307", "vec": "\u20d7"}
_ALPHABETS = {"mathbb": "DOUBLE-STRUCK", "mathcal": "SCRIPT", "mathbf": "BOLD"}
_SCRIPTS = {
    mark: {unicodedata.normalize("NFKC", small).replace("−", "-"): small for small in smalls}
    for mark, smalls in [
        ("^", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁼⁽⁾ᵃᵇᶜᵈᵉᶠᵍʰⁱʲᵏˡᵐⁿᵒᵖʳˢᵗᵘᵛʷˣʸᶻᵀ"),
        ("_", "₀₁₂₃₄₅₆₇₈₉₊₋₌₍₎ₐₑₕᵢⱼₖₗₘₙₒₚᵣₛₜᵤᵥₓ"),
    ]
}
_TOKEN = re.compile(
    r"\\(?:text|mathrm|operatorname)\{[^{}\\$^_]*\}|\{,\}|\\(?:[A-Za-z]+|.)|.", re.DOTALL
)
# Between these, a fraction or a root needs no brackets.
_LOOSE_BEFORE = {"", *"=≈≠<>≤≥→⇒+-±,(["}
_LOOSE_AFTER = {"", *"=≈≠<>≤≥→⇒+-±,.)]"}


class _Unfaithful(Exception):
    pass


def to_unicode(formula: str) -> str | None:
    try:
        return " ".join(_sequence(deque(_TOKEN.findall(formula + "}")), outermost=True).split())
    except _Unfaithful, IndexError, RecursionError:  # IndexError: a brace is never closed
        return None


def _sequence(tokens: deque[str], outermost: bool = False) -> str:
    """Takes the tokens up to and with the closing brace."""
    text = ""
    while (token := tokens.popleft()) != "}":
        text += _item(token, tokens, text)
    if outermost and tokens:
        raise _Unfaithful
    return text


def _argument(tokens: deque[str]) -> str:
    while (token := tokens.popleft()).isspace():
        pass
    return (_sequence(tokens) if token == "{" else _item(token, tokens, "")).strip()


def _item(token: str, tokens: deque[str], before: str) -> str:
    if token in _SCRIPTS:
        return _script(token, tokens)
    if token in ("{", "}", "&", "$"):
        raise _Unfaithful
    if not token.startswith("\\"):
        return "," if token == "{,}" else " " if token == "~" else token
    name = token[1:]
    if name in _SYMBOLS:
        if name in ("left", "right") and tokens[0] == ".":  # an invisible bracket
            tokens.popleft()
        return _SYMBOLS[name]
    if name.endswith("}"):
        return name.partition("{")[2][:-1]
    if _FUNCTION.fullmatch(name):
        return " " * before[-1:].isalnum() + name + " " * (tokens[0][0] in "\\0123456789")
    if name in ("frac", "dfrac", "tfrac"):
        return _fraction(tokens, before.rstrip()[-1:])
    if name == "sqrt" and _next(tokens) != "[":
        root = _argument(tokens)
        return f"√{_grouped(root)}" if _next(tokens) in _LOOSE_AFTER else f"√({root})"
    if name in _ACCENTS and len(letter := _argument(tokens)) == 1:
        return letter + _ACCENTS[name]
    if name in _ALPHABETS:
        return "".join(_letter(letter, _ALPHABETS[name]) for letter in _argument(tokens))
    raise _Unfaithful


def _next(tokens: deque[str]) -> str:
    """What will be shown next; nothing at the end of a group."""
    shown = (_SYMBOLS.get(token[1:], token) if token[0] == "\\" else token for token in tokens)
    token = next((token for token in shown if token.strip()), "")
    return "" if token == "}" else token


def _grouped(text: str) -> str:
    return text if re.fullmatch(r"[0-9.]+|.", text) else f"({text})"


def _fraction(tokens: deque[str], before: str) -> str:
    if before.isdecimal():  # two and a half, or two times a half?
        raise _Unfaithful
    text = f"{_grouped(_argument(tokens))}/{_grouped(_argument(tokens))}"
    stands_alone = before in _LOOSE_BEFORE and _next(tokens) in _LOOSE_AFTER
    return text if stands_alone else f"({text})"


def _script(mark: str, tokens: deque[str]) -> str:
    start = tokens[0] + tokens[1]
    if start[0] in "(-" or start.isdecimal() or (mark == "_" and start.isalpha()):
        raise _Unfaithful  # TeX would raise only the 1 of x^10, which is hardly what was meant
    text = _argument(tokens)
    if mark == "^" and text in ("∘", "′"):
        return text.replace("∘", "°")
    small = [_SCRIPTS[mark].get(letter, "") for letter in text.replace(" ", "")]
    return "".join(small) if all(small) else f"{mark}({text})"


def _letter(letter: str, alphabet: str) -> str:
    name = f"{alphabet} {'CAPITAL' if letter.isupper() else 'SMALL'} {letter.upper()}"
    for prefix in ("MATHEMATICAL ", ""):  # ℝ and a few others are older than the rest
        with suppress(KeyError):
            return unicodedata.lookup(prefix + name)
    raise _Unfaithful
