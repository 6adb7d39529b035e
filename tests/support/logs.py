"""Small logs in each agent's format, and the figures that `usage` reads from them."""

import json
import sqlite3
from contextlib import closing

from rsitax_tui.core.chat import Price
from rsitax_tui.core.settings import Settings
from rsitax_tui.usage.splitting import read_usage

NOON = "2026-07-01T12:00:00.000Z"
LATER = "2026-07-09T12:00:00.000Z"
MEMORY = "/home/ann/.claude/projects/-shop/memory"
PRICES = Settings(
    prices={
        "plain": Price(input=10, cached=1, cache_write=12.5, output=50),
        "tiered": Price(input=1, output=1, tiers=[{"above": 200_000, "input": 2, "output": 2}]),
        "wise": Price(input=100, output=500),
    }
)


def summary_of(*paths, **filters):
    return read_usage(paths, PRICES, **filters)


def learnt(summary):
    return {each.item.name: each for each in summary.learnt}


def write_log(path, *rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def claude_row(kind, **fields):
    return {"type": kind, "sessionId": "s1", "cwd": "/shop", "timestamp": NOON, **fields}


def claude_reply(name, *blocks, sent=1000, output=100, model="plain", usage=None, stop="end_turn", **fields):
    usage = {"input_tokens": sent, "output_tokens": output, **(usage or {})}
    message = {"id": name, "model": model, "content": blocks, "stop_reason": stop, "usage": usage}
    return claude_row("assistant", message=message, **fields)


def claude_use(tool, **arguments):
    return {"type": "tool_use", "id": f"{tool}-{len(str(arguments))}", "name": tool, "input": arguments}


def claude_skills(*names):
    """Each entry takes 100 tokens of the model `plain`."""
    content = "\n".join(f"- {name}: ".ljust(399, "x") for name in names)
    listing = {"type": "skill_listing", "content": content, "names": names, "isInitial": True}
    return claude_row("attachment", attachment=listing)


def codex_row(kind, time=NOON, /, **payload):
    return {"timestamp": time, "type": kind, "payload": payload}


def codex_start(thread, **meta):
    return codex_row("session_meta", id=thread, cwd="/shop", **meta), codex_row("turn_context", model="plain")


def codex_usage(sent, output=100):
    return {"input_tokens": sent, "cached_input_tokens": sent // 2, "output_tokens": output}


def codex_count(*sent, time=NOON):
    """The event after the last of these calls."""
    info = {
        "total_token_usage": codex_usage(sum(sent), 100 * len(sent)),
        "last_token_usage": codex_usage(sent[-1]),
    }
    return codex_row("event_msg", time, type="token_count", info=info)


def codex_told(text, role="user"):
    return codex_row(
        "response_item", type="message", role=role, content=[{"type": "input_text", "text": text}]
    )


def pi_row(name, kind="message", **fields):
    return {"type": kind, "id": name, "timestamp": NOON, **fields}


def pi_reply(name, *blocks, sent=1000):
    message = {"role": "assistant", "provider": "proxy", "model": "plain", "content": blocks}
    return pi_row(name, message=message | {"usage": {"input": sent, "output": 100}})


def write_database(path, **tables):
    """Each table has the columns that its rows name."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("PRAGMA journal_mode = WAL")
        for table, rows in tables.items():
            columns = list(dict.fromkeys(column for row in rows for column in row))
            database.execute(f"CREATE TABLE {table} ({', '.join(columns)})")
            insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(columns))})"
            database.executemany(insert, [[row.get(column) for column in columns] for row in rows])
    return path
