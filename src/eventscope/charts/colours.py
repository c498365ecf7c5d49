"""The colours, which are CSS variables."""

from importlib.resources import files

_REGIME_COLOURS = 7


def colour_rules() -> str:
    """CSS that sets the variables: first for light pages, and then for dark ones."""
    return (files("eventscope.charts") / "colours.css").read_text(encoding="utf-8")


def regime_colour(regime: int) -> str:
    """They repeat, so a regime's name always goes with its colour."""
    return f"var(--regime-{regime % _REGIME_COLOURS})"
