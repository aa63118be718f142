"""What markovkit raises and warns with."""

import sys
import warnings
from collections.abc import Iterable


class Error(Exception):
    """The base of every error that markovkit raises."""


class DataError(Error, ValueError):
    """The data cannot be read, or cannot support what was asked."""


class ModelError(Error, ValueError):
    """A model's parameters or its file are invalid."""


class UsageError(Error, ValueError):
    """An option is wrong, or a verb means nothing for this kind of model."""


class FileError(Error, OSError):
    """The operating system refused to read or write a file."""


class MissingFileError(FileError, FileNotFoundError):
    """A file or its folder does not exist."""


class ModelWarning(UserWarning):
    """There is a result, but something must be known before relying on it."""


def warn(messages: Iterable[str]) -> None:
    """Warn at the line of the user's code that called the package."""
    for message in messages:
        level, frame = 1, sys._getframe()
        while frame.f_back and frame.f_globals.get("__package__") == __package__:
            level, frame = level + 1, frame.f_back
        warnings.warn(message, ModelWarning, stacklevel=level)
