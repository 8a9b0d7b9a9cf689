"""What a finished trial leaves behind."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np


@dataclass
class Record:
    """A trial's figures. Its predictions are stored beside them."""

    status: str = "ok"
    message: str = ""
    mae: float | None = None
    rmse: float | None = None
    mse: float | None = None
    val_mae: float | None = None
    val_rmse: float | None = None
    epochs: int | None = None
    still_improving: bool = False
    fallback_share: float | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    shared_seconds: float | None = None
    training_curve: list[float] = field(default_factory=list)
    validation_curve: list[float] = field(default_factory=list)
    members: list[dict[str, Any]] = field(default_factory=list)  # of a blend: label, trial and weight

    def score_test(self, predictions: np.ndarray, ratings: np.ndarray) -> None:
        errors = errors_of(predictions, ratings)
        self.mae, self.rmse, self.mse = errors["mae"], errors["rmse"], errors["rmse"] ** 2

    def score_validation(self, predictions: np.ndarray, ratings: np.ndarray) -> None:
        errors = errors_of(predictions, ratings)
        self.val_mae, self.val_rmse = errors["mae"], errors["rmse"]

    def validation_error(self, select_by: str) -> float:
        """Infinite for a trial that may not be chosen."""
        error = getattr(self, f"val_{select_by}")
        return error if self.status == "ok" and error is not None else np.inf


@dataclass
class Outcome:
    trial_id: str
    record: Record
    predictions: dict[str, np.ndarray] = field(default_factory=dict)  # "test" and "validation", as float32


def errors_of(predictions: np.ndarray, ratings: np.ndarray) -> dict[str, float]:
    errors = predictions - ratings
    return {"mae": float(np.abs(errors).mean()), "rmse": float(np.sqrt(np.square(errors).mean()))}
