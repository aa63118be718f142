"""A chart for a notebook."""

import html


class Plot:
    """One interactive chart. A notebook displays it; `model.report` writes charts to a file."""

    __slots__ = ("html",)

    html: str
    """The chart as a whole page that needs no network."""

    def __init__(self, page: str) -> None:
        self.html = page

    def __repr__(self) -> str:
        return "<markovkit.Plot; a notebook displays it, and model.report(path) writes a page>"

    def _repr_html_(self) -> str:
        # A frame keeps the chart's scripts and styles apart from the notebook's.
        return (
            f'<iframe srcdoc="{html.escape(self.html)}" sandbox="allow-scripts allow-downloads" '
            'style="width: 100%; height: 720px; border: 0"></iframe>'
        )
