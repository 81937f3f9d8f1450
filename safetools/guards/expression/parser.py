"""The recursive-descent parser. It computes as it reads, so there is no tree and no code.

whole   = sum [comparison sum] ["="]
sum     = product {("+" | "-") product}
product = factor {("*" | "/" | "//" | "%" | "of") factor | pi}
factor  = {"+" | "-"} operand ["!" | "°" | percent] [("**" | "^") factor | superscript]
operand = number | constant | bracketed sum | function and its bracketed sums
"""

from collections.abc import Callable

from safetools.errors import Refused
from safetools.guards.expression import advice, cost
from safetools.guards.expression.arithmetic import Arithmetic
from safetools.guards.expression.formatting import show
from safetools.guards.expression.functions import CONSTANTS, FUNCTIONS, MANY
from safetools.guards.expression.tokens import COMPARISONS, END, LOWERED, PERCENT, RAISED, is_number
from safetools.guards.expression.values import Notes, Value, ambiguous

_SMALL: dict[str, Value] = {str(n): n for n in range(1_000)}  # the commonest literals, ready made
_BASES = frozenset({"0x", "0o", "0b"})
_SIGNS = frozenset("+-")
_PRODUCTS = {"*": "*", "×": "*", "/": "/", "÷": "/", "//": "//", "%": "%", "of": "*", "pi": "*", "π": "*"}
_IMPLIED = frozenset({"of", "pi", "π"})
_CLOSERS = {"(": ")", "[": "]"}
_BESIDE_A_TERM = frozenset({END, *"+-()[],=", *COMPARISONS})
_ENDS_FACTOR = frozenset({END, *_SIGNS, *_PRODUCTS, *_CLOSERS.values()})


class Parser:
    """One pass over the tokens. `at` is the next to read. Any method may raise Refused or Imprecise."""

    def __init__(self, tokens: list[str], steps: Arithmetic, notes: Notes) -> None:
        self.notes = notes
        self.tokens = tokens
        self.steps = steps
        self.at = self.depth = 0
        self.blame = 0
        """The index of the token that a refusal will point at. Set it before each step that can fail."""
        self.percent_start = self.percent_end = -1
        """The first and last token of the latest percentage, with its signs."""
        self.based = -1
        """The index of the latest number in base 2, 8 or 16."""

    def whole(self) -> str:
        """Read the whole expression. Return its value as text, or `true` or `false` for a comparison."""
        value = self._sum()
        if self.tokens[self.at]:
            if self.tokens[self.at] in COMPARISONS:
                return "true" if self._comparison(value) else "false"
            self._check_end()
        self.blame = 0
        return show(self.steps, value)

    def _comparison(self, left: Value) -> bool:
        operator = self.at
        self.at += 1
        right = self._sum()
        self._check_end()
        self.blame = operator
        return self.steps.sign(self.steps.combine("-", left, right)) in COMPARISONS[self.tokens[operator]]

    def _check_end(self) -> None:
        """Raise Refused if anything but one "=" is left."""
        if self.tokens[self.at : self.at + 2] not in ([END], ["=", END]):
            raise self._unexpected(advice.after_operand)

    def _sum(self) -> Value:
        """Read and compute terms joined by + and -. Raises Refused for `100 + 10%`, which is ambiguous."""
        tokens, start = self.tokens, self.at
        value = self._factor()
        if tokens[self.at] in _PRODUCTS:
            value = self._product(value, start)
        # After a first term that holds a percent, as in 20% + 5%, a bare percent has only one reading.
        first = None if self.percent_end >= start else value
        while (symbol := tokens[operator := self.at]) in _SIGNS:
            self.at = operator + 1
            term = self._factor()
            if tokens[self.at] in _PRODUCTS:
                term = self._product(term, operator + 1)
            elif self.percent_start == operator + 1 and first is not None:
                self._check_bare_percent(first, start, operator)
            self.blame = operator
            value = self.steps.combine(symbol, value, term)
        return value

    def _check_bare_percent(self, first: Value, start: int, operator: int) -> None:
        """Refuse a sum such as 100+10%, which is 110 on a desk calculator and 100.1 in a spreadsheet.

        A first term of at most 1 in size is let through: both make 1+10% 1.1.
        """
        steps, tokens, self.blame = self.steps, self.tokens, operator
        if self.percent_end == self.at - 1 and steps.sign(steps.combine("-", steps.absolute(first), 1)) > 0:
            raise advice.bare_percent(
                tokens[start:operator], tokens[operator], tokens[operator + 1 : self.at - 1]
            )

    def _product(self, value: Value, first: int) -> Value:
        """Read the rest of a product. `value` is its first factor, which starts at token `first`."""
        tokens, start, symbol = self.tokens, first, "*"
        while (token := tokens[operator := self.at]) in _PRODUCTS:
            if token in _IMPLIED:
                self._check_implied(first, start, symbol)
            else:
                self.at = operator + 1
            start, symbol = self.at, _PRODUCTS[token]
            factor = self._factor()
            self.blame = operator
            if symbol == "%" and tokens[self.at - 1] == PERCENT:
                raise ambiguous(
                    "This reads as the remainder after dividing by a percent. Send 20% + 5% to add percents, "
                    "with no space before either %, or 20 % (5%) for the remainder."
                )
            value = self.steps.combine(symbol, value, factor)
        return value

    def _check_implied(self, first: int, start: int, previous_symbol: str) -> None:
        """Accept a product with no *, as in 2π or 15% of 240, and step over the "of".

        Raises Refused after a division or power, where it has two readings: 1/2π is 1/(2π) or (1/2)π.
        """
        tokens, last = self.tokens, self.at - 1
        if tokens[self.at] == "of":
            fits, alone = tokens[last] == PERCENT, self.percent_start == start
        else:
            fits, alone = is_number(tokens[last]), _SIGNS.issuperset(tokens[start:last])
        if not fits:
            raise self._unexpected(advice.after_operand)
        if not alone or previous_symbol != "*":
            self.blame = self.at
            raise advice.implied_product(tokens[first : self.at], tokens[self.at], tokens[self.at + 1])
        if tokens[self.at] == "of":
            self.at += 1

    def _factor(self) -> Value:
        tokens, at = self.tokens, self.at
        token = tokens[at]
        self.at = at + 1
        value = _SMALL.get(token)
        if value is None:
            if token in _SIGNS:
                return self._signed(at)
            self.blame = at
            is_decimal = is_number(token) and token[:2] not in _BASES
            value = self.steps.literal(token) if is_decimal else self._operand(at)
        return value if tokens[self.at] in _ENDS_FACTOR else self._power(self._postfix(value, at), at)

    def _signed(self, start: int) -> Value:
        """Read a run of + and - signs, and the factor after it. A loop, so a long run needs no stack."""
        while self.tokens[self.at] in _SIGNS:
            self.at += 1
        unsigned = self.at
        value = self._factor()
        if self.percent_start == unsigned:
            self.percent_start = start
        self.blame = start
        return self.steps.negate(value) if self.tokens[start:unsigned].count("-") % 2 else value

    def _postfix(self, value: Value, start: int) -> Value:
        """Apply a following %, ! or °, if there is one, to the operand that starts at token `start`."""
        token, self.blame = self.tokens[self.at], self.at
        if token == PERCENT:
            self.percent_start, self.percent_end = start, self.at
            value = self.steps.combine("/", value, 100)
        elif token == "!":
            value = FUNCTIONS["factorial"].apply(self.steps, value)
        elif token == "°":
            self._check_degrees(start)
            value = FUNCTIONS["radians"].apply(self.steps, value)
        else:
            return value
        self.at += 1
        return value

    def _check_degrees(self, start: int) -> None:
        """Refuse a sum such as 90-30°, where the 90 is meant as degrees but would count as radians."""
        before = ["(", "(", "(", *self.tokens[max(start - 3, 0) : start]][-3:]
        after = [*self.tokens[self.at + 1 : self.at + 4], END, END][:3]
        for sign, number, beyond in (before[::-1], after):
            if sign in _SIGNS and is_number(number) and beyond in _BESIDE_A_TERM:
                raise ambiguous(
                    "A plain number beside degrees has two readings. Put ° on each angle, as in sin(90°-30°)."
                )
        self.notes["degrees"] = "° as pi/180, so an angle in the result is in radians, not degrees"

    def _power(self, base: Value, start: int) -> Value:
        """Apply a following exponent, if any. Refuses ^ after a number such as 0xFF, where it may be XOR."""
        operator = self.at
        token = self.tokens[operator]
        if token in ("**", "^"):
            self._descend(operator)
            exponent = self._factor()
            self.depth -= 1
        elif token and token[-1] in RAISED[:10]:
            self.at, self.blame = operator + 1, operator
            exponent = self.steps.literal(token.translate(LOWERED))
        else:
            return base
        self.blame = operator
        if token == "^" and self.based >= start:
            raise ambiguous(
                "With a 0x, 0o or 0b number, ^ can be a power or a bitwise XOR. Send ** for a power. "
                "XOR is not computed."
            )
        return self.steps.power(base, exponent)

    def _operand(self, at: int) -> Value:
        """Read any operand but a decimal number: brackets, 0xFF and the like, a constant or a call."""
        token = self.tokens[at]
        if token in _CLOSERS:
            self._descend(at)
            value = self._sum()
            self._ascend(at)
            return value
        if token[:2] in _BASES:
            self.based = at
            return int(token, 0)  # linear in its digits, so the limit on length bounds it
        name = token.removeprefix("math.")
        if name in CONSTANTS:
            return CONSTANTS[name](self.steps)
        if name not in FUNCTIONS:
            self.at = at
            raise self._unexpected(advice.before_operand)
        if self.tokens[at + 1] not in _CLOSERS:
            usage = FUNCTIONS[name].usage
            raise advice.syntax(
                f"{name} needs brackets straight after it, as in {usage}. A power goes after them."
            )
        self._descend(at + 1)
        values = [self._sum()]
        while self.tokens[self.at] == ",":
            self.at += 1
            values.append(self._sum())
        self._ascend(at + 1)
        return self._apply(name, values, at)

    def _apply(self, name: str, values: list[Value], at: int) -> Value:
        """Call a function whose name is token `at`, after checking its values and noting doubtful uses."""
        function, self.blame = FUNCTIONS[name], at
        if not function.least <= len(values) <= function.most:
            # Accept mean([5]), a list of one. Refuse mean(1+2+3), where commas were surely meant.
            inside = self.tokens[at + 2 : self.at - 1]
            if function.most != MANY or sum(token not in "([-])" for token in inside) > 1:
                raise advice.wrong_count(name, len(values), inside)
        if name == "radians" and self.tokens[self.at - 2] == "°":
            raise ambiguous("radians and ° would each convert this angle. Send radians(30) or 30°, not both.")
        if name in ("sin", "cos", "tan") and not isinstance(values[0], tuple) and not -6 <= values[0] <= 6:
            self.notes["radians"] = "the angle as radians (for degrees, send 30° in place of 30)"
        if name in ("stdev", "variance"):
            self.notes[name] = f"{name} as that of a sample (for a whole population, send p{name})"
        self.steps.spend(cost.STEP * len(values))
        return function.apply(self.steps, *values)

    def _descend(self, opener: int) -> None:
        """Step past an opening bracket or a power sign. Raises Refused beyond MAX_DEPTH levels."""
        self.at, self.blame = opener + 1, opener
        self.depth += 1
        if self.depth > cost.MAX_DEPTH:
            raise cost.too_deep()

    def _ascend(self, opener: int) -> None:
        """Step past the bracket that closes token `opener`. Raises Refused if something else comes next."""
        closer = _CLOSERS[self.tokens[opener]]
        if self.tokens[self.at] in (END, ")", "]") and self.tokens[self.at] != closer:
            self.blame = opener
            raise advice.syntax(f'This bracket is not closed. Add its "{closer}".')
        if self.tokens[self.at] != closer:
            raise self._unexpected(advice.after_operand)
        self.at += 1
        self.depth -= 1

    def _unexpected(self, explain: Callable[[list[str], int], Refused]) -> Refused:
        """Make the refusal for the next token, in the words that `explain` chooses."""
        self.blame = self.at
        return explain(self.tokens, self.at)
