"""Settings to paste into the clients that teams commonly point at the gateway."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ClientSettings:
    id: str
    name: str
    where: str
    settings: str
    note: str


def client_settings(address: str) -> list[ClientSettings]:
    """`address` is the gateway's, with no path. No key is included: clients read it from TURNOUT_KEY."""
    return [
        ClientSettings(
            "claude-code",
            "Claude Code",
            "Run these in the shell where you start claude.",
            f'export ANTHROPIC_BASE_URL="{address}"\n'
            'export ANTHROPIC_AUTH_TOKEN="$TURNOUT_KEY"\n'
            "export CLAUDE_CODE_GATEWAY_HINT_HEADERS=1",
            "The last line lets Turnout tell titles and other side tasks from real work, and serve them cheaply.",
        ),
        ClientSettings(
            "codex",
            "Codex",
            "Put this at the top of ~/.codex/config.toml.",
            'model = "auto"\n'
            'model_provider = "turnout"\n\n'
            "[model_providers.turnout]\n"
            'name = "Turnout"\n'
            f'base_url = "{address}/v1"\n'
            'env_key = "TURNOUT_KEY"\n'
            'wire_api = "responses"',
            "Web search runs at the provider, so it works only on models behind a Responses connector.",
        ),
        ClientSettings(
            "openai",
            "OpenAI SDK",
            "Give the client this address and your key.",
            "import os\n"
            "from openai import OpenAI\n\n"
            f'client = OpenAI(base_url="{address}/v1", api_key=os.environ["TURNOUT_KEY"])\n'
            "reply = client.chat.completions.create(\n"
            '    model="auto", messages=[{"role": "user", "content": "Why is the sea salty?"}]\n'
            ")\n"
            "print(reply.choices[0].message.content)",
            "client.responses works too. Send the whole conversation each time, not previous_response_id.",
        ),
        ClientSettings(
            "anthropic",
            "Anthropic SDK",
            "Give the client this address, which has no /v1, and your key.",
            "import os\n"
            "from anthropic import Anthropic\n\n"
            f'client = Anthropic(base_url="{address}", api_key=os.environ["TURNOUT_KEY"])\n'
            "reply = client.messages.create(\n"
            '    model="auto", max_tokens=1024, messages=[{"role": "user", "content": "Why is the sea salty?"}]\n'
            ")\n"
            "print(reply.content[-1].text)",
            "Your own cache markers are kept. If you set none, Turnout adds them for Anthropic's models.",
        ),
        ClientSettings(
            "open-webui",
            "Open WebUI",
            "Set these before its first start, or add the address and key in its admin settings, under Connections.",
            f'export OPENAI_API_BASE_URL="{address}/v1"\nexport OPENAI_API_KEY="$TURNOUT_KEY"',
            "Choose the model auto. In a container, use an address at which the container reaches this machine.",
        ),
    ]
