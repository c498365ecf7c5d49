"""How every page's templates are loaded, so that users' text is always escaped."""

import jinja2

from eventscope.text import counted, figure


def page_environment(package: str) -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(package),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"counted": counted, "figure": figure}
    return environment
