"""Self-contained HTML pages: the styles, the charts and Plotly itself are all inside, and nothing is fetched."""

from functools import cache
from typing import Any

import jinja2
import plotly.graph_objects as go
from markupsafe import Markup
from plotly.offline import get_plotlyjs

CHART_CONFIG = {"displaylogo": False, "responsive": True}


def render_page(template: str, **context: Any) -> str:
    return str(render_part(template, plotly=Markup(get_plotlyjs()), **context))


def render_part(template: str, **context: Any) -> Markup:
    return Markup(_templates().get_template(template).render(**context))


@cache
def _templates() -> jinja2.Environment:
    """One for the process, since it keeps the templates that it has compiled."""
    pages = jinja2.Environment(
        loader=jinja2.PackageLoader("newsclf.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"chart": _chart, "percent": "{:.1%}".format, "precise": "{:.2%}".format, "count": "{:,}".format}
    return pages


def _chart(figure: go.Figure) -> Markup:
    return Markup(figure.to_html(full_html=False, include_plotlyjs=False, config=CHART_CONFIG, validate=False))
