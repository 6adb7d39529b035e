"""What the launcher tells a newcomer about the tax."""

from textual.content import Content

from rsitax_tui.core.categories import TAX_CATEGORIES, Category
from rsitax_tui.ui.symbols import colour, glyph
from rsitax_tui.ui.widgets.text import MUTED, joined

_LOGO = ("┏━┓┏━┓╻   ╺┳╸┏━┓╻ ╻", "┣┳┛┗━┓┃    ┃ ┣━┫┏╋┛", "╹┗╸┗━┛╹    ╹ ╹ ╹╹ ╹")
THE_TAX = Content("An agent that improves itself pays a tax: the tokens that it spends improving.")


def formula() -> Content:
    """It is the legend too."""

    def named(category: Category) -> Content:
        return glyph(category) + Content.styled(f" {category.label}", colour(category))

    taxes = joined(map(named, TAX_CATEGORIES), " + ")
    return Content.assemble(("tax rate = (", MUTED), taxes, (") / ", MUTED), named(Category.TASK))


def banner(*, with_logo: bool) -> Content:
    lines = (Content.styled("Was improving worth its tokens?", "bold"), THE_TAX.stylize(MUTED), formula())
    logo = (Content.styled(f"{line}   " if with_logo else "", "$primary") for line in _LOGO)
    return Content("\n").join(left + right for left, right in zip(logo, lines, strict=True))
