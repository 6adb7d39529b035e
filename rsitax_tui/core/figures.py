"""How figures are written, the same in every view and report."""

UNDEFINED = "—"


def short_count(count: float) -> str:
    """Three significant digits: 950, 41.2k, 412k, 1.03M."""
    rounded = float(f"{count:.3g}")
    for scale, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(rounded) >= scale:
            return f"{rounded / scale:g}{suffix}"
    return f"{count:.0f}"


def percent(fraction: float | None) -> str:
    """Small rates keep their digits: 149%, 4.8%, 0.04%."""
    if fraction is None:
        return UNDEFINED
    value = fraction * 100
    if value == 0 or abs(value) >= 9.95:
        return f"{value:,.0f}%"
    if abs(value) >= 0.995:
        return f"{value:.1f}%"
    return f"{value:.2f}%" if abs(value) >= 0.005 else "<0.01%"


def dollars(usd: float | None) -> str:
    if usd is None:
        return "price unknown"
    if usd == 0 or abs(usd) >= 0.1:
        return f"${usd:,.2f}"
    return f"${usd:.4f}" if abs(usd) >= 0.00005 else "<$0.0001"


def duration(seconds: float) -> str:
    """01:42, 3:01:42, 2d 03:01."""
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    days, hour = divmod(hours, 24)
    if days:
        return f"{days}d {hour:02}:{minute:02}"
    return f"{hour}:{minute:02}:{second:02}" if hour else f"{minute:02}:{second:02}"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
