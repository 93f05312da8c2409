"""Turn parsed conditions into the machine's steps. Only what is listed here can be run."""

import math
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from sqlglot import exp

from fraudline.errors import InputError, did_you_mean
from fraudline.features.timespans import DAY, HOUR, MINUTE, SECOND
from fraudline.rules import text
from fraudline.rules.fields import Field, Fields, Kind, case_fold, time_scale
from fraudline.rules.lists import NamedList
from fraudline.rules.machine import Op
from fraudline.rules.program import ProgramBuilder
from fraudline.rules.syntax import RuleError, parse, rewritten, span_of, sql_text
from fraudline.rules.text import Text
from fraudline.rules.values import Comparer, Literal, Number, Value, readable
from fraudline.schema.column import Column
from fraudline.tables.places import quoted

DEEPEST = 100
FUNCTIONS = (
    *("abs", "ceil", "coalesce", "floor", "greatest", "if", "least", "ln", "nullif", "round", "sqrt"),
    *("left", "length", "lower", "right", "split_part", "substr", "upper"),
)
_OPS: dict[type[exp.Expr], Op] = {
    exp.And: Op.AND,
    exp.Or: Op.OR,
    exp.Least: Op.LEAST,
    exp.Greatest: Op.GREATEST,
    exp.Add: Op.ADD,
    exp.Sub: Op.SUBTRACT,
    exp.Mul: Op.MULTIPLY,
    exp.Div: Op.DIVIDE,
    exp.Mod: Op.REMAINDER,
    exp.Floor: Op.FLOOR,
    exp.Ln: Op.LOG,
    exp.Sqrt: Op.ROOT,
    exp.LT: Op.LESS,
    exp.GT: Op.LESS,
    exp.LTE: Op.LESS_OR_EQUAL,
    exp.GTE: Op.LESS_OR_EQUAL,
    exp.EQ: Op.EQUAL,
    exp.NEQ: Op.EQUAL,
}
_SLICES: dict[type[exp.Expr], text.TextFunction] = {
    exp.Left: text.left,
    exp.Right: text.right,
    exp.Substring: text.substring,
}
_INTERVALS = {"SECOND": SECOND, "MINUTE": MINUTE, "HOUR": HOUR, "DAY": DAY, "WEEK": 7 * DAY}


class Compiled(NamedTuple):
    register: int
    # The condition with tokens in place of card numbers.
    when: str
    fields: tuple[Field, ...]


class Compiler:
    """`find_list` is given a list's name and the column that is looked up in it."""

    def __init__(self, fields: Fields, find_list: Callable[[str, Column], NamedList]) -> None:
        self.builder = ProgramBuilder()
        self._fields, self._find_list = fields, find_list
        self._comparer = Comparer(fields, self.builder)
        self._step = self.builder.step
        self._when, self._depth = "", 0
        self._used: dict[Field, None] = {}

    def compile(self, when: str) -> Compiled:
        self._when, self._depth, self._used = when, 0, {}
        self._comparer.tokens.clear()
        register = self._condition(parse(when))
        tokens = {span_of(literal.node)[0]: sql_text(token) for literal, token in self._comparer.tokens}
        return Compiled(register, rewritten(when, tokens), tuple(self._used))

    def _value(self, node: exp.Expr) -> Value:
        """Any complaint about a node is given that node's place."""
        self._depth += 1
        try:
            if self._depth > DEEPEST:
                raise InputError(f"Operations nest at most {DEEPEST} deep.")
            return self._leaf(node) or self._test(node) or self._arithmetic(node) or self._function(node)
        except RuleError:
            raise
        except InputError as error:
            raise RuleError(str(error), self._when, span_of(node)) from None
        finally:
            self._depth -= 1

    def _condition(self, node: exp.Expr) -> int:
        value = self._value(node)
        if not _is_condition(value):
            problem = "A condition is needed here, such as amount > 100."
            raise RuleError(problem, self._when, span_of(node))
        return self._comparer.number(value)

    def _number(self, node: exp.Expr) -> int:
        return self._comparer.number(self._value(node))

    def _leaf(self, node: exp.Expr) -> Value | None:
        match node:
            case exp.Paren():
                return self._value(node.this)
            case exp.Column():
                return self._field(node)
            case exp.Literal():
                return Literal(node.name, node.is_string, node)
            case exp.Neg(this=exp.Literal(is_string=False) as digits):
                return Literal(f"-{digits.name}", False, node)
            case exp.Boolean():
                return Literal(str(node.this).lower(), False, node)
            case exp.Cast(this=exp.Literal(is_string=True)) if node.to.is_type(*exp.DataType.TEMPORAL_TYPES):
                return self._value(node.this)
            case exp.Null():
                return Number(self.builder.constant(math.nan), Kind.CONDITION)
            case exp.Interval():
                unit = _INTERVALS.get(node.text("unit").upper().removesuffix("S"))
                if unit is None or self._fields.schema.clock == "steps":
                    raise InputError(
                        "An interval is in seconds, minutes, hours, days or weeks of a real clock."
                    )
                return Number(
                    self._step(Op.MULTIPLY, self._number(node.this), self.builder.constant(unit / SECOND))
                )
        return None

    def _field(self, node: exp.Column) -> Value:
        try:
            field = self._fields.find(_dotted(node))
        except InputError as error:
            could_be_text = (
                node.arg_key != "this" and str(error).startswith("There is no") and "?" not in str(error)
            )
            raise InputError(f"{error}{' Text goes in single quotes.' * could_be_text}") from None
        self._used[field] = None
        builder, column = self.builder, field.column
        if column is None and field.feature is None:
            return Number(self._step(Op.SCORE))
        if column is None:
            feature = self._step(Op.FEATURE, field.feature or 0)
            if field.count is None:
                return Number(feature, is_single=True)
            has_history = self._step(Op.LESS, builder.constant(0), self._step(Op.FEATURE, field.count))
            return _truth(self._step(Op.AND, has_history, self._step(Op.EQUAL, feature, builder.constant(0))))
        if field.kind is Kind.TEXT:
            return Text(column)
        register = builder.column(column.name)
        if column.holds_times:
            register = self._step(Op.DIVIDE, register, builder.constant(time_scale(column)))
        return Number(register, field.kind, column)

    def _test(self, node: exp.Expr) -> Number | None:
        step, compare = self._step, self._comparer.compare
        match node:
            case exp.And() | exp.Or():
                register = self._chain(_OPS[type(node)], [self._condition(part) for part in node.flatten()])
            case exp.Not():
                register = step(Op.NOT, self._condition(node.this))
            case exp.EQ() | exp.NEQ() | exp.LT() | exp.LTE() | exp.GT() | exp.GTE():
                if isinstance(node.expression, exp.Null):
                    raise InputError("Nothing compares with NULL. Write IS NULL or IS NOT NULL.")
                if isinstance(node.this, exp.EQ | exp.NEQ | exp.LT | exp.LTE | exp.GT | exp.GTE):
                    raise InputError("Comparisons do not chain. Use BETWEEN, or join two with AND.")
                sides = [self._value(node.this), self._value(node.expression)]
                register = compare(
                    _OPS[type(node)], *(sides[::-1] if isinstance(node, exp.GT | exp.GTE) else sides)
                )
            case exp.Between() if not node.args.get("symmetric"):
                value, low, high = (self._value(node.args[part]) for part in ("this", "low", "high"))
                register = step(
                    Op.AND, compare(Op.LESS_OR_EQUAL, low, value), compare(Op.LESS_OR_EQUAL, value, high)
                )
            case exp.Is(expression=exp.Null()):
                register = self._is_null(self._value(node.this))
            case exp.Is(expression=exp.Boolean(this=wanted)):
                equal = step(Op.EQUAL, self._condition(node.this), self.builder.constant(wanted))
                register = step(Op.CHOOSE, equal, equal, self.builder.constant(0))
            case exp.NullSafeEQ() | exp.NullSafeNEQ():
                left, right = self._value(node.this), self._value(node.expression)
                equal = compare(Op.EQUAL, left, right)
                register = step(
                    Op.CHOOSE, equal, equal, step(Op.AND, self._is_null(left), self._is_null(right))
                )
            case exp.In():
                register = self._membership(node)
            case exp.Like() | exp.ILike():
                register = self._like(node, None)
            case exp.Escape(this=exp.Like() | exp.ILike() as like, expression=exp.Literal(name=escape)):
                return _truth(self._negated(like, self._like(like, escape)))
            case _:
                return None
        return _truth(self._negated(node, register))

    def _negated(self, node: exp.Expr, register: int) -> int:
        is_negated = isinstance(node, exp.NEQ | exp.NullSafeNEQ) or node.args.get("negate")
        return self._step(Op.NOT, register) if is_negated else register

    def _is_null(self, value: Value) -> int:
        if isinstance(value, Literal):
            return self.builder.constant(0)
        return self._step(
            Op.IS_NULL, self._comparer.code(value) if isinstance(value, Text) else value.register
        )

    def _membership(self, node: exp.In) -> int:
        value, name = self._value(node.this), node.args.get("field")
        if not (name or node.args.get("query") or node.args.get("unnest")):
            choices = [self._value(choice) for choice in node.expressions if not isinstance(choice, exp.Null)]
            found = self._comparer.among(value, choices)
            has_null = len(choices) < len(node.expressions)
            return self._step(Op.OR, found, self.builder.constant(math.nan)) if has_null else found
        if not isinstance(name, exp.Column):
            raise InputError("IN is followed by values in brackets, or by the name of a list.")
        if isinstance(value, Literal) or value.column is None or value.column.holds_times:
            raise InputError("Only a column of text or numbers can be looked up in a list.")
        try:
            entries = self._find_list(_dotted(name), value.column)
        except InputError as error:
            raise RuleError(str(error), self._when, span_of(name)) from None
        return self._comparer.listed(value if isinstance(value, Text) else Text(value.column), entries)

    def _like(self, node: exp.Expr, escape: str | None) -> int:
        subject = readable(self._value(node.this))
        if not node.expression.is_string:
            raise InputError("LIKE is followed by a pattern in single quotes, such as 'gift%'.")
        any_case = isinstance(node, exp.ILike) or case_fold(subject.column) is not None
        pattern = text.like_pattern(node.expression.name, escape, any_case=any_case)
        return self._comparer.result(subject.then(text.matches, pattern))

    def _arithmetic(self, node: exp.Expr) -> Value | None:
        step, constant = self._step, self.builder.constant
        parts = list(node.iter_expressions())
        match node, parts:
            case exp.Add() | exp.Sub() | exp.Mul() | exp.Div() | exp.Mod(), _:
                left, right = map(self._value, parts)
                times = [
                    side for side in (left, right) if isinstance(side, Number) and side.kind is Kind.TIME
                ]
                sides = (self._term(left, right), self._term(right, left))
                is_time = (
                    len(times) == 1 and isinstance(node, exp.Add | exp.Sub) and not node.expression.is_string
                )
                register = step(_OPS[type(node)], *sides)
                return Number(register, Kind.TIME, times[0].column) if is_time else Number(register)
            case exp.Neg(), [number]:
                return Number(step(Op.SUBTRACT, constant(0), self._number(number)))
            case exp.Abs(), [number]:
                register = self._number(number)
                return Number(step(Op.GREATEST, register, step(Op.SUBTRACT, constant(0), register)))
            case exp.Floor() | exp.Ln() | exp.Sqrt(), [number]:
                return Number(step(_OPS[type(node)], self._number(number)))
            case exp.Ceil(), [number]:
                floor = step(Op.FLOOR, step(Op.SUBTRACT, constant(0), self._number(number)))
                return Number(step(Op.SUBTRACT, constant(0), floor))
            case exp.Round(), [number, *digits] if len(digits) < 2:
                return Number(
                    step(Op.ROUND, self._number(number), constant(_whole(digits[0]) if digits else 0))
                )
            case exp.Least() | exp.Greatest(), _:
                return Number(self._chain(_OPS[type(node)], [self._number(part) for part in parts]))
        return None

    def _term(self, value: Value, beside: Value) -> int:
        """Only a quoted literal takes its neighbour's kind here: `time - 60` is a minute earlier."""
        return self._comparer.number(
            value, beside if isinstance(value, Literal) and value.is_quoted else None
        )

    def _function(self, node: exp.Expr) -> Value:
        parts = list(node.iter_expressions())
        match node, parts:
            case exp.Case(), _:
                return self._choice(node.args["ifs"], node.args.get("default"), node.this)
            case exp.If(), _:
                return self._choice([node], node.args.get("false"), None)
            case exp.Coalesce(), _:
                return self._first_known([self._value(part) for part in parts])
            case exp.Nullif(), [first, second]:
                value = self._value(first)
                equal = self._comparer.compare(Op.EQUAL, value, self._value(second))
                blank = self.builder.constant(math.nan)
                return Number(self._step(Op.CHOOSE, equal, blank, self._comparer.number(value)))
            case exp.Length(), [subject]:
                return Number(self._comparer.result(readable(self._value(subject)).then(len)))
            case exp.Lower() | exp.Upper(), [subject]:
                value = readable(self._value(subject))
                # A category already matches in any case.
                recase = str.lower if isinstance(node, exp.Lower) else str.upper
                return value if case_fold(value.column) else value.then(recase)
            case (exp.Left() | exp.Right(), [subject, _]) | (exp.Substring(), [subject, _] | [subject, _, _]):
                return readable(self._value(subject)).then(_SLICES[type(node)], *map(_whole, parts[1:]))
            case exp.SplitPart(), [subject, exp.Literal(name=separator), part]:
                value = readable(self._value(subject))
                return value.then(text.split_part, (case_fold(value.column) or str)(separator), _whole(part))
            case exp.Func(), _:
                name = node.name if isinstance(node, exp.Anonymous) else node.sql_name().lower()
                if name in FUNCTIONS or isinstance(node, exp.Substring):
                    raise InputError(f"{name} does not take these arguments.")
                hint = did_you_mean(name, FUNCTIONS) or f" They have {', '.join(sorted(FUNCTIONS))}."
                raise InputError(f"Rules have no function {quoted(name)}.{hint}")
        raise InputError("Rules do not have this part of SQL.")

    def _choice(self, branches: list[exp.Expr], default: exp.Expr | None, subject: exp.Expr | None) -> Number:
        tested = None if subject is None else self._value(subject)
        results = [self._value(branch.args["true"]) for branch in branches]
        otherwise = self._value(default or exp.Null())
        register = self._comparer.number(otherwise)
        for branch, result in zip(branches[::-1], results[::-1], strict=True):
            if tested is None:
                test = self._condition(branch.this)
            else:
                test = self._comparer.compare(Op.EQUAL, tested, self._value(branch.this))
            register = self._step(Op.CHOOSE, test, self._comparer.number(result), register)
        return Number(register, _kind_of([*results, otherwise]))

    def _first_known(self, values: list[Value]) -> Value:
        first, *others = values
        if isinstance(first, Text):
            if len(others) != 1:
                raise InputError("For text, coalesce takes a column and one literal.")
            # As a call's result, the literal may be '' or another word for a blank.
            subject = readable(first).then(str)
            return subject.then(text.filled, self._comparer.text(others[0], subject))
        registers = [self._comparer.number(value, first) for value in values]
        register = reduce(lambda a, b: self._step(Op.CHOOSE, self._step(Op.IS_NULL, a), b, a), registers)
        if isinstance(first, Number) and first.kind is not Kind.CONDITION:
            is_single = first.is_single and all(isinstance(other, Literal) for other in others)
            return Number(register, first.kind, first.column if first.kind is Kind.TIME else None, is_single)
        return Number(register, _kind_of(values))

    def _chain(self, op: Op, registers: list[int]) -> int:
        return reduce(lambda first, second: self._step(op, first, second), registers)


def _truth(register: int) -> Number:
    return Number(register, Kind.CONDITION)


def _is_condition(value: Value) -> bool:
    if isinstance(value, Literal):
        return isinstance(value.node, exp.Boolean)
    return isinstance(value, Number) and value.kind is Kind.CONDITION


def _kind_of(values: list[Value]) -> Kind:
    return Kind.CONDITION if all(map(_is_condition, values)) else Kind.NUMBER


def _dotted(node: exp.Column) -> str:
    return ".".join(part.name for part in node.parts)


def _whole(node: exp.Expr) -> int:
    digits = node.this if isinstance(node, exp.Neg) else node
    if not (isinstance(digits, exp.Literal) and digits.name.isdecimal() and len(digits.name) < 5):
        raise InputError("A small whole number is needed here.")
    return int(digits.name) * (1 if digits is node else -1)
