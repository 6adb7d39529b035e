"""What the launcher tells a newcomer about the tax."""

from textual.content import Content

from rsitax_tui.ui.widgets.text import MUTED

_LOGO = ("┏━┓┏━┓╻   ╺┳╸┏━┓╻ ╻", "┣┳┛┗━┓┃    ┃ ┣━┫┏╋┛", "╹┗╸┗━┛╹    ╹ ╹ ╹╹ ╹")
THE_TAX = Content("An agent that improves itself pays a tax: the tokens that it spends improving.")
_THE_RATE = "The tax rate is those tokens as a share of the tokens spent on the work."


def banner(*, with_logo: bool) -> Content:
    question = Content.styled("Was improving worth its tokens?", "bold")
    lines = (question, THE_TAX.stylize(MUTED), Content.styled(_THE_RATE, MUTED))
    logo = (Content.styled(f"{line}   " if with_logo else "", "$primary") for line in _LOGO)
    return Content("\n").join(left + right for left, right in zip(logo, lines, strict=True))
