"""The files in the folders of Gemini CLI, OpenCode and pi that are no runs of their own."""

from pathlib import Path

# By what shows that a folder is the program's, what else it keeps there. Some of these hold keys.
_KEPT_BESIDE = {
    "chats/session-*.json*": (
        "logs.json", "checkpoint-*.json", "checkpoints", "tool-outputs", "memory",
    ),
    "opencode*.db": (
        "auth.json", "mcp-auth.json", "storage", "tool-output", "snapshot", "worktree", "bin",
    ),
    "storage/message/ses_*": ("auth.json", "mcp-auth.json", "tool-output", "snapshot", "bin"),
    "sessions/--*--": ("auth.json", "settings.json", "models*.json", "trust.json"),
}  # fmt: skip
_NAMES = {name for names in _KEPT_BESIDE.values() for name in names if "*" not in name}


def is_kept_beside_logs(path: Path) -> bool:
    """Whether a file or folder is one that a search passes over, without opening it."""
    if path.name not in _NAMES and not path.name.startswith(("checkpoint-", "models")):
        return False
    if any(path.glob("message/ses_*")):
        return False
    return any(
        any(map(path.match, names)) and any(path.parent.glob(sign))
        for sign, names in _KEPT_BESIDE.items()
    )
