import pytest

from rsitax_tui.backbones.catalog import PRESETS, describe_backbone, list_backbones
from rsitax_tui.backbones.endpoints import table_entry
from rsitax_tui.backbones.opening import open_embedder
from rsitax_tui.backbones.protocol import ProviderError
from rsitax_tui.backbones.tokens import count_text
from rsitax_tui.core.chat import Price
from rsitax_tui.core.errors import InputError
from rsitax_tui.core.settings import Settings
from tests.support.billing_server import Raw, Reply

CHEAP = {"input": 1, "output": 2}


def test_the_list_says_what_is_ready_and_what_is_missing(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-something")
    monkeypatch.setenv("OPENAI_API_KEY", " ")
    settings = Settings(backbones={"lab": {"model": "openai/q", "api_base": "http://lab.invalid/v1"}})
    assert [(b.name, b.ready, b.needs, b.paid) for b in list_backbones(settings)] == [
        ("simulated", True, "", False),
        ("deepseek-v4.1-flash", True, "", True),
        ("gpt-6-luna", False, "set OPENAI_API_KEY", True),
        ("lab", True, "", True),
    ]


def test_a_model_is_paid_unless_it_is_known_to_be_free():
    settings = Settings(prices={"openai/own": {"input": 0, "output": 0}})
    names = ["ollama_chat/smol", "openai/own", "openai/other", "ollama_chat/big:cloud"]
    assert [describe_backbone(name, settings).paid for name in names] == [False, False, True, True]


def test_a_users_preset_replaces_the_built_in_one():
    settings = Settings(backbones={"GPT-6-Luna": {"model": "azure/luna"}})
    assert [b.description for b in list_backbones(settings) if "luna" in b.name.lower()] == ["azure/luna"]


@pytest.mark.parametrize("name", PRESETS)
def test_built_in_presets_name_models_that_litellm_knows(name):
    assert table_entry(PRESETS[name].model)["supports_function_calling"]


@pytest.mark.parametrize(
    ("name", "model"),
    [
        (" GPT-6-Luna ", "openai/responses/gpt-6-luna"),
        ("OpenAI/My-Local", "openai/My-Local"),
        ("GPT-4.1", "openai/gpt-4.1"),
    ],
)
async def test_names_as_people_type_them(connect, name, model):
    assert (await connect(name)).info.model == model


@pytest.mark.parametrize(
    ("name", "fix"),
    [
        ("gpt-6-luna", "export OPENAI_API_KEY="),
        ("anthropic/claude-sonnet-4-5", "export ANTHROPIC_API_KEY="),
        ("deepseek-v4-flsh", "Did you mean 'deepseek-v4.1-flash'"),
        ("simulted", "Did you mean 'simulated'"),
        ("", "provider/model"),
        ("openai/", "provider/model"),
        ("opnai/gpt-4.1", "Did you mean 'openai'"),
        ("Qwen/Qwen3-32B", "write openai/Qwen/Qwen3-32B"),
    ],
)
async def test_a_wrong_name_or_a_missing_key_gets_its_fix(connect, name, fix):
    with pytest.raises(InputError) as caught:
        await connect(name, api_base=None)
    assert fix in str(caught.value)


@pytest.mark.parametrize(
    ("preset", "cause"),
    [
        ({"model": "openai/gpt-6-luna", "reasoning_effort": "high", "temperature": 0.2}, "does not take"),
        ({"model": "openai/a", "context_tokens": 8000, "output_tokens": 8000}, "no room for input"),
        ({"model": "openai/text-embedding-3-small"}, "not a chat model"),
    ],
)
async def test_a_preset_that_cannot_work_is_refused_before_any_request(server, connect, preset, cause):
    with pytest.raises(InputError, match=cause):
        await connect("mine", backbones={"mine": preset})
    assert not server.requests


async def test_a_presets_address_needs_its_scheme(connect):
    with pytest.raises(InputError, match="must start with http"):
        await connect(
            "mine", api_base=None, backbones={"mine": {"model": "openai/a", "api_base": "box:80/v1"}}
        )


async def test_a_key_with_a_stray_character_is_refused_without_showing_it(connect, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY\u200b123")
    with pytest.raises(InputError, match=r"^OPENAI_API_KEY holds a character that no key has\. Copy"):
        await connect()


@pytest.mark.parametrize("name", ["openai/my-local", "deepseek/deepseek-v4.1-flash", "hosted_vllm/gpt-4.1"])
async def test_an_unknown_price_is_not_zero(connect, name):
    assert (await connect(name)).info.price is None


async def test_prices_come_from_settings_then_the_preset_then_litellm(connect):
    long = {"above": 272_000, "input": 0.2, "output": 0.75, "cached": 0.02, "cache_write": 0.25}
    long["cache_write_long"] = 0.5
    listed = Price(input=0.1, output=0.5, cached=0.01, cache_write=0.125, cache_write_long=0.25, tiers=[long])
    assert (await connect("openai/gpt-6-luna")).info.price == listed
    assert (await connect("deepseek-v4.1-flash")).info.price.cached == 0.006
    for key in ("deepseek-v4.1-flash", "DeepSeek/deepseek-flash"):
        assert (await connect("deepseek-v4.1-flash", prices={key: CHEAP})).info.price == Price(**CHEAP)


async def test_limits_are_the_models_own_up_to_the_papers(connect):
    infos = [(await connect(name)).info for name in ("openai/gpt-4o", "openai/gpt-6-luna")]
    assert [(info.context_tokens, info.output_tokens) for info in infos] == [
        (128_000, 16_384),
        (262_144, 65_536),
    ]


@pytest.mark.parametrize(("protocol", "native"), [("auto", False), ("native", True), ("text", False)])
async def test_the_tool_protocol_overrides_what_is_known(connect, protocol, native):
    presets = {"mine": {"model": "openai/a", "native_tools": False}}
    assert (await connect("mine", tool_protocol=protocol, backbones=presets)).info.native_tools is native


async def test_the_simulated_backbone_can_do_without_tools(connect):
    info = (await connect(" Simulated", tool_protocol="text")).info
    assert (info.simulated, info.native_tools) == (True, False)


@pytest.mark.parametrize(
    ("backbone", "choice", "setting", "expected"),
    [
        ("gpt-6-luna", None, None, "openai/text-embedding-3-small"),
        ("gemini/gemini-2.5-flash", None, None, "gemini/gemini-embedding-001"),
        ("deepseek-v4.1-flash", None, None, None),
        ("openai/my-local", None, None, None),
        ("deepseek-v4.1-flash", None, "openai/set", "openai/set"),
        ("deepseek-v4.1-flash", "openai/chosen", "openai/set", "openai/chosen"),
        ("gpt-6-luna", "BM25", "openai/set", None),
    ],
)
async def test_which_model_embeds(server, connect, backbone, choice, setting, expected):
    info, settings = (await connect(backbone)).info, Settings(embedding_model=setting)
    embedder = await open_embedder(choice, info, api_base=server.url, settings=settings)
    assert (embedder and embedder.info.model) == expected


async def test_a_simulated_run_ignores_the_settings_embedding_model(connect):
    info, settings = (await connect("simulated")).info, Settings(embedding_model="openai/set")
    assert (await open_embedder(None, info, api_base=None, settings=settings)).info.simulated


async def test_embeddings_are_metered_and_cut_to_fit(server, connect):
    info = (await connect("gpt-6-luna")).info
    embedder = await open_embedder(None, info, api_base=server.url, settings=Settings())
    embedding = await embedder.embed("word " * 20_000)
    assert (len(embedding.vector), embedding.usage.total) == (64, server.billed())
    assert count_text(server.requests[0].body["input"][0]) < 8191
    assert embedder.info.price.input == 0.02

    server.queue(Reply(fault="no_usage"), Reply(fault="server_error"))
    assert (await embedder.embed("")).usage is None
    with pytest.raises(ProviderError) as caught:
        await embedder.embed("word")
    assert (caught.value.fault, len(server.requests)) == ("unavailable", 3)


async def test_geminis_embeddings_are_metered_and_sent_once(server, connect):
    info = (await connect("gemini/gemini-2.5-flash")).info
    embedder = await open_embedder(None, info, api_base=server.url, settings=Settings())
    body = {"embeddings": [{"values": [0.5, 1.0]}], "usageMetadata": {"promptTokenCount": 7}}
    server.queue(Raw(200, body), Raw(200, b'{"embed'))
    embedding = await embedder.embed("Hello")
    assert (embedding.vector, embedding.usage and embedding.usage.total) == ([0.5, 1.0], 7)
    with pytest.raises(ProviderError) as caught:
        await embedder.embed("Hello")
    assert (caught.value.fault, len(server.requests)) == ("lost", 2)


@pytest.mark.parametrize("name", ["together_ai/a", "fireworks_ai/a", "nebius/a", "sambanova/a"])
async def test_no_other_providers_embedder_gets_the_openai_key(server, connect, monkeypatch, name):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-CANARY123")
    embedder = await open_embedder(name, (await connect()).info, api_base=server.url, settings=Settings())
    await embedder.embed("Hello")
    assert ["CANARY" in str(request.headers) for request in server.requests] == [False]
