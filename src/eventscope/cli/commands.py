"""A function as a click command: each parameter, or field of a dataclass parameter, is an option.

typer does much the same, but takes a tenth of a second to load and has no such groups.
"""

import inspect
from collections.abc import Callable
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click
from click.shell_completion import CompletionItem

_FILES = ("FILE", "DIR", "MODEL", "EVENTS", "SOURCE")


class Declared(NamedTuple):
    """What goes after the type in `Annotated`."""

    metavar: str | None
    help: str
    names: tuple[str, ...] | None  # None for an argument
    within: tuple[int, int] | None = None


def option(metavar: str, help: str, *names: str, within: tuple[int, int] | None = None) -> Declared:
    """Named after its parameter, unless `names` are given. A metavar such as a|b lists choices."""
    return Declared(metavar, help, names, within)


def flag(help: str, *names: str) -> Declared:
    return Declared(None, help, names)


def argument(metavar: str, help: str) -> Declared:
    return Declared(metavar, help, None)


def as_command(function: Callable[..., None]) -> click.Command:
    own = inspect.signature(function).parameters
    groups = {name: own[name].annotation for name in own if is_dataclass(own[name].annotation)}
    members = {name: inspect.signature(group).parameters for name, group in groups.items()}

    def gather(**values: Any) -> None:
        for name, group in groups.items():
            values[name] = group(**{field: values.pop(field) for field in members[name]})
        function(**values)

    spread = [one for name in own for one in members.get(name, {name: own[name]}).values()]
    return click.Command(
        function.__name__,
        callback=gather,
        params=[_parameter(one) for one in spread],
        help=function.__doc__,
        short_help=function.__doc__,
    )


def _parameter(parameter: inspect.Parameter) -> click.Parameter:
    hint, declared = get_args(parameter.annotation)
    kind = get_args(hint)[0] if type(None) in get_args(hint) else hint
    required = parameter.default is parameter.empty
    settings: dict[str, Any] = {"required": True} if required else {"default": parameter.default}
    settings["help"] = declared.help
    if kind == list[str]:
        kind, settings["nargs"] = str, -1
        settings["callback"] = lambda _context, _parameter, words: list(words) or None
    if kind is bool:
        settings["is_flag"] = True
    else:
        settings["type"] = click.IntRange(*declared.within) if declared.within else _type(kind)
        settings["metavar"] = declared.metavar
        settings["shell_complete"] = lambda _context, _parameter, begun: _offers(declared, begun)
    if declared.names is None:
        many = "..." * ("nargs" in settings)
        settings["metavar"] = (declared.metavar if required else f"[{declared.metavar}]") + many
        return click.Argument([parameter.name], **settings)
    names = declared.names or [f"--{parameter.name.replace('_', '-')}"]
    return click.Option([*names, parameter.name], show_default=True, **settings)


def _type(kind: type) -> Any:
    return click.Path(readable=False, path_type=Path) if kind is Path else kind


def _offers(declared: Declared, begun: str) -> list[CompletionItem]:
    metavar = declared.metavar or ""
    if metavar.startswith(_FILES):
        return [CompletionItem(begun, type="file")]
    choices = metavar.split("|") if "|" in metavar else []
    return [CompletionItem(word) for word in choices if word.islower() and word.startswith(begun)]
