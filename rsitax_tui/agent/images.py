"""Shows the model an image from the sandbox, in a call of its own."""

import base64
import re

from rsitax_tui.agent.protocol import Services
from rsitax_tui.core.chat import ContextOverflow, text_of

MAX_IMAGE_BYTES = 5_000_000

_SIGNATURES = {"png": rb"\x89PNG", "jpeg": rb"\xff\xd8\xff", "gif": rb"GIF8", "webp": rb"RIFF....WEBP"}


async def describe_image(services: Services, path: str, instruction: str) -> str:
    """The description, or an error that the agent can act on."""
    try:
        data = await services.read_file(path, MAX_IMAGE_BYTES) if path.isprintable() else None
    except ValueError:
        return f"Error: the file is larger than {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy."
    if data is None:
        return "Error: there is no such file. Give its absolute path."
    kind = next((kind for kind, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if kind is None:
        return "Error: the file is not a PNG, JPEG, GIF or WEBP image. Convert it first."
    url = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    content = [{"type": "text", "text": instruction}, {"type": "image_url", "image_url": {"url": url}}]
    try:
        answer = await services.complete([{"role": "user", "content": content}], (), "image")
    except ContextOverflow:
        return "Error: the image does not fit the model's context. Make a smaller copy."
    return text_of(answer.message) or "Error: the model could not read the image. Examine it with a program."
