"""The files that list MCP servers, as Claude Desktop, Cursor and VS Code write them."""

import io
import json
import os
import re
import shlex
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from chatbot.errors import ChatbotError
from chatbot.json_file import parse_json
from chatbot.readers.formats import read_text
from chatbot.settings import Settings

_SERVERS = {"type": "object", "additionalProperties": {"type": "object"}}
_INPUTS = {"type": "array", "items": {"type": "object", "required": ["id"]}}
_FILE = {
    "type": "object",
    "properties": {"mcpServers": _SERVERS, "servers": _SERVERS, "inputs": _INPUTS},
}
_ENTRY = {
    "properties": {key: {"type": "string"} for key in ("command", "url", "cwd", "envFile")}
    | {key: {"type": "object"} for key in ("env", "headers", "oauth")}
    | {"args": {"type": "array", "items": {"type": "string"}}}
}
_STRING = r'("(?:[^"\\\n]|\\.)*")'


@dataclass(frozen=True)
class Entry:
    """One server. A fault in it is found when it starts, and keeps no other from starting."""

    written: dict[str, Any]
    workspace: Path
    input_defaults: dict[str, str | None]

    def resolve(self, settings: Settings) -> dict[str, Any]:
        checked = parse_json(json.dumps(self.written), "its entry", _ENTRY)
        entry: dict[str, Any] = self._expanded(checked, settings)
        if entry.get("sandboxEnabled"):
            raise ChatbotError("it is meant to run in VS Code's sandbox, and there is none here")
        if client := entry.get("oauth", {}).get("clientId"):  # VS Code's, put as Cursor has it
            entry["auth"] = {"CLIENT_ID": client}
        if "command" not in entry:
            if "url" not in entry:
                raise ChatbotError("it has neither a command nor a url")
            return entry
        entry["cwd"] = str(self.workspace / entry.get("cwd", ""))
        command = entry["command"]
        if " " in command and not (entry.get("args") or shutil.which(command)):
            entry["command"], *entry["args"] = shlex.split(command, posix=os.name != "nt")
        if "envFile" in entry:
            from dotenv import dotenv_values

            text = io.StringIO(read_text(self.workspace / entry["envFile"]))
            values = dotenv_values(stream=text, interpolate=False)
            entry["env"] = {k: v or "" for k, v in values.items()} | entry.get("env", {})
        return entry

    def _expanded(self, value: Any, settings: Settings) -> Any:
        if isinstance(value, dict):
            return {k: self._expanded(v, settings) for k, v in value.items() if v is not None}
        if isinstance(value, list):
            return [self._expanded(inner, settings) for inner in value]
        if not isinstance(value, str):
            return value
        value = re.sub(r"^(-[\w-]+=)?~(?=[/\\]|$)", r"\1${userHome}", value)
        variable = r"\$\{(?:(env|input):(?!-))?([\w./-]+)(?::-(.*?))?\}"
        return re.sub(variable, lambda match: self._variable(match, settings), value)

    def _variable(self, match: re.Match[str], settings: Settings) -> str:
        kind, name, default = match.groups()
        places = {
            "userHome": Path.home(),
            "workspaceFolder": self.workspace,
            "workspaceFolderBasename": self.workspace.name,
            "pathSeparator": os.sep,
            "/": os.sep,
        }
        if not kind and name in places:
            return str(places[name])
        if kind == "input":  # VS Code would ask, but servers start while the user types
            name, default = re.sub(r"\W", "_", name).upper(), self.input_defaults.get(name)
        if (found := settings.own(name) or default) is None:
            own = settings.config_folder / ".env"
            raise ChatbotError(f"{name} is not set. Set it in the environment or in {own}.")
        return str(found)


def read_servers(file: Path) -> dict[str, Entry]:
    # Comments go, then trailing commas. Line breaks stay, so that an error names the right line.
    text = re.sub(
        rf"(?s){_STRING}|//[^\n]*|/\*.*?\*/",
        lambda match: match[1] or "\n" * match[0].count("\n"),
        read_text(file),
    )
    content = parse_json(re.sub(rf"{_STRING}|,(?=\s*[}}\]])", r"\1", text), str(file), _FILE)
    if not content.keys() & {"mcpServers", "servers"}:
        raise ChatbotError(f"{file} has neither `mcpServers` nor `servers`.")
    folder = file.absolute().parent
    in_project = folder.name in (".vscode", ".cursor") and folder.parent != Path.home()
    defaults = {str(asked["id"]): asked.get("default") for asked in content.get("inputs", [])}
    return {
        name: Entry(written, folder.parent if in_project else Path.cwd(), defaults)
        for name, written in (content.get("servers", {}) | content.get("mcpServers", {})).items()
    }
