"""Strict settings, and plain words for what is wrong with them."""

from collections.abc import Mapping
from typing import Any, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError

from recexp.core.errors import SettingError, suggest

OneOrMany = BeforeValidator(lambda given: given if isinstance(given, list) else [given])


class Settings(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @classmethod
    def check(cls, values: Mapping[str, Any], *keys: str | int) -> Self:
        """Validate `values`, which stand under `keys`, and raise the most telling error alone."""
        try:
            return cls.model_validate(values)
        except ValidationError as failure:
            # A misspelt key is also a missing key; the misspelling is the cause.
            error = min(failure.errors(), key=lambda each: each["type"] != "extra_forbidden")
        owner, path = cls._follow(error["loc"])
        name = next((key for key in reversed((*keys, *path)) if isinstance(key, str)), "settings")
        if error["type"] == "extra_forbidden":
            path.append(unknown := str(error["loc"][-1]))
            message = f"unknown key {unknown!r}. {suggest(unknown, owner.model_fields)}"
        elif error["type"] == "missing":
            message = f"'{name}' is missing. Add it."
        elif error["type"] == "value_error":
            cause = error["ctx"]["error"]
            path.extend(getattr(cause, "keys", ()))
            message = str(cause)
        else:
            wanted = "a mapping of keys" if error["type"] == "model_type" else error["msg"]
            wanted = wanted.removeprefix("Input should be ")
            found = "empty" if error["input"] is None else repr(error["input"])[:60]
            hint = " Put it in quotes." if error["type"] == "string_type" and found != "empty" else ""
            if error["type"] in ("int_type", "float_type") and "," in str(error["input"]):
                hint = " Decimals take a point, and a list takes brackets: [5, 10]."
            message = f"'{name}' is {found}. Expected: {wanted}.{hint}"
        raise SettingError(message, *keys, *path)

    @classmethod
    def _follow(cls, location: tuple[str | int, ...]) -> tuple[type["Settings"], list[str | int]]:
        """The innermost settings on a pydantic error's location, and the location's real keys."""
        owner: type[Settings] = cls
        path: list[str | int] = []
        for key in location:
            if isinstance(key, int):
                path.append(key)
            elif key in owner.model_fields:
                path.append(key)
                kind = owner.model_fields[key].annotation
                nested = [k for k in (kind, *get_args(kind)) if type(k) is type(Settings)]
                owner = nested[0] if nested else owner  # type: ignore[assignment]
        return owner, path
