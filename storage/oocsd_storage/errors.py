from pathlib import Path


class StorageError(Exception):
    """A store cannot be read or written. The message is one line, fit to show a user."""


class DamageError(StorageError):
    """A store's bytes are not those that were written."""


def damage(path: Path, cause: str) -> DamageError:
    return DamageError(
        f"the store {path.parent} is damaged: {path.name} {cause}; restore it or build it again with --force"
    )
